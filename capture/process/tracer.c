#include "capture/process/tracer.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#define HOLD_LIMIT_MS 500
/* Past this the tracer is stopped or starved, and its own timer cannot end it. */
#define REPLY_LIMIT_MS (3 * HOLD_LIMIT_MS)

/* SIGALRM ends the tracer wherever it waits, and its exit releases the thread. */
static void set_time_limit(long ms)
{
	struct itimerval limit = { .it_value = { .tv_usec = ms * 1000 } };

	setitimer(ITIMER_REAL, &limit, NULL);
}

/* On a busy host, losing the CPU in the middle of a hold would prolong it a hundredfold. */
static void raise_priority(void)
{
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }) < 0)
		setpriority(PRIO_PROCESS, 0, -20);
}

static int serve(void *context, int socket)
{
	const struct tracer *tracer = context;
	struct hold_request request;
	struct hold_result result = { 0 };
	sigset_t alarm;

	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	sigprocmask(SIG_UNBLOCK, &alarm, NULL);
	/* Page faults are taken now: not while a thread waits, nor at a priority above the
	 * target's. */
	for (size_t at = 0; at < tracer->buffer_size; at += 4 * KIB)
		tracer->buffer[at] = 0;
	raise_priority();
	while (!result.still_traced &&
	       recv(socket, &request, sizeof(request), 0) == sizeof(request)) {
		set_time_limit(HOLD_LIMIT_MS);
		hold_thread(tracer->process, &request, tracer->buffer, &result);
		set_time_limit(0);
		send(socket, &result, sizeof(result), MSG_NOSIGNAL);
	}
	return 0;
}

static int start(struct tracer *tracer, const struct process *process, size_t buffer_size)
{
	const struct helper_plan plan = {
		.name = "stackpmp-tracer",
		.run = serve,
		.context = tracer,
		.socket_type = SOCK_SEQPACKET,
		.keeps_all_fds = true,
		.signals = HELPER_SIGNALS_BLOCKED,
		/* If it is suspended when we die, nobody else would ever end the hold. */
		.death_signal = SIGCONT,
		.has_own_session = true,
	};
	struct error err;

	tracer->buffer =
		mmap(NULL, buffer_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (tracer->buffer == MAP_FAILED)
		out_of_memory();
	tracer->buffer_size = buffer_size;
	tracer->process = process;
	return helper_start(&tracer->helper, &plan, &err);
}

/* No hold is under way, or it has failed, so there is nothing that a kill could interrupt. */
void tracer_end(struct tracer *tracer)
{
	helper_end(&tracer->helper);
	if (tracer->buffer)
		munmap(tracer->buffer, tracer->buffer_size);
	*tracer = (struct tracer){ 0 };
}

static bool exchange(const struct tracer *tracer, const struct hold_request *request,
		     struct hold_result *result)
{
	struct pollfd reply = { .fd = tracer->helper.socket, .events = POLLIN };

	if (send(tracer->helper.socket, request, sizeof(*request), MSG_NOSIGNAL) < 0)
		return false;
	while (poll(&reply, 1, REPLY_LIMIT_MS) < 0 && errno == EINTR)
		;
	return recv(tracer->helper.socket, result, sizeof(*result), MSG_DONTWAIT) ==
	       sizeof(*result);
}

int tracer_hold(struct tracer *tracer, const struct process *process,
		const struct hold_request *request, struct hold_result *result)
{
	size_t size = copy_plan_size(&request->plan);

	*result = (struct hold_result){ 0 };
	if (!tracer->helper.pid || size > tracer->buffer_size) {
		tracer_end(tracer);
		result->error = start(tracer, process, size);
	}
	if (!result->error && !exchange(tracer, request, result))
		*result = (struct hold_result){ .error = -ETIMEDOUT, .still_traced = true };
	if (result->still_traced)
		helper_end(&tracer->helper);
	return result->error;
}
