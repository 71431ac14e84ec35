#include "capture/process/tracer.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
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

static void become_tracer(void)
{
	sigset_t all_but_alarm;

	/* If we are suspended when the parent dies, nobody else would ever end the hold. */
	prctl(PR_SET_PDEATHSIG, SIGCONT);
	setsid();
	prctl(PR_SET_NAME, "stackpmp-tracer");
	sigfillset(&all_but_alarm);
	sigdelset(&all_but_alarm, SIGALRM);
	signal(SIGALRM, SIG_DFL);
	sigprocmask(SIG_SETMASK, &all_but_alarm, NULL);
}

/* On a busy host, losing the CPU in the middle of a hold would prolong it a hundredfold. */
static void raise_priority(void)
{
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }) < 0)
		setpriority(PRIO_PROCESS, 0, -20);
}

static _Noreturn void serve(const struct tracer *tracer, const struct process *process, int socket)
{
	struct hold_request request;
	struct hold_result result = { 0 };

	become_tracer();
	/* Page faults are taken now: not while a thread waits, nor at a priority above the
	 * target's. */
	for (size_t at = 0; at < tracer->buffer_size; at += 4 * KIB)
		tracer->buffer[at] = 0;
	raise_priority();
	while (!result.still_traced &&
	       recv(socket, &request, sizeof(request), 0) == sizeof(request)) {
		set_time_limit(HOLD_LIMIT_MS);
		hold_thread(process, &request, tracer->buffer, &result);
		set_time_limit(0);
		send(socket, &result, sizeof(result), MSG_NOSIGNAL);
	}
	_exit(0);
}

static int start(struct tracer *tracer, const struct process *process, size_t buffer_size)
{
	int sockets[2];

	tracer->buffer =
		mmap(NULL, buffer_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (tracer->buffer == MAP_FAILED)
		out_of_memory();
	tracer->buffer_size = buffer_size;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
		return -errno;

	AUTO_CLOSE int far_end = sockets[1];
	pid_t pid = fork();

	if (pid <= 0)
		close_indirect(&sockets[0]);
	if (pid < 0)
		return -errno;
	if (pid == 0)
		serve(tracer, process, far_end);
	tracer->pid = pid;
	tracer->socket = sockets[0];
	return 0;
}

/* No hold is under way, or it has failed, so there is nothing that a kill could interrupt. */
static void end_process(struct tracer *tracer)
{
	if (!tracer->pid)
		return;
	close(tracer->socket);
	kill(tracer->pid, SIGKILL);
	while (waitpid(tracer->pid, NULL, 0) < 0 && errno == EINTR)
		;
	tracer->pid = 0;
}

void tracer_end(struct tracer *tracer)
{
	end_process(tracer);
	if (tracer->buffer)
		munmap(tracer->buffer, tracer->buffer_size);
	*tracer = (struct tracer){ 0 };
}

static bool exchange(const struct tracer *tracer, const struct hold_request *request,
		     struct hold_result *result)
{
	struct pollfd reply = { .fd = tracer->socket, .events = POLLIN };

	if (send(tracer->socket, request, sizeof(*request), MSG_NOSIGNAL) < 0)
		return false;
	while (poll(&reply, 1, REPLY_LIMIT_MS) < 0 && errno == EINTR)
		;
	return recv(tracer->socket, result, sizeof(*result), MSG_DONTWAIT) == sizeof(*result);
}

int tracer_hold(struct tracer *tracer, const struct process *process,
		const struct hold_request *request, struct hold_result *result)
{
	size_t size = copy_plan_size(&request->plan);

	*result = (struct hold_result){ 0 };
	if (!tracer->pid || size > tracer->buffer_size) {
		tracer_end(tracer);
		result->error = start(tracer, process, size);
	}
	if (!result->error && !exchange(tracer, request, result))
		*result = (struct hold_result){ .error = -ETIMEDOUT, .still_traced = true };
	if (result->still_traced)
		end_process(tracer);
	return result->error;
}
