#include "unwind/symbols/jobs.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/cursor.h"

#define MAX_PARALLEL_JOBS 16
#define MAX_REPLY_SIZE (1024 * MIB)
#define RECEIVE_SIZE (64 * KIB)

struct running {
	struct job *jobs[MAX_PARALLEL_JOBS];
	size_t len;
	int64_t last_tick_ns;
};

void job_deinit(struct job *job)
{
	free(job->failure);
	buf_deinit(&job->request);
	buf_deinit(&job->reply);
}

static bool is_over(const struct job *job)
{
	return job->failure || job->records.ptr;
}

static void fail(struct job *job, struct slice reason)
{
	job->failure = must_strndup(reason.ptr, reason.len);
	worker_stop(job->worker);
}

static void begin(struct job *job)
{
	uint64_t len = job->batch.len * sizeof(*job->batch.elf_addrs);
	struct error err;

	buf_add(&job->request, &len, sizeof(len));
	buf_add(&job->request, job->batch.elf_addrs, len);
	if (!job->worker->pid && worker_start(job->worker, &err) < 0)
		fail(job, slice_of(err.message));
}

static void finish_if_whole(struct job *job)
{
	struct cursor c = cursor_over(job->reply.data, job->reply.len);
	uint64_t len = cursor_uint(&c, sizeof(len));

	if (len > MAX_REPLY_SIZE) {
		fail(job, slice_of("it is damaged"));
	} else if (!c.failed && cursor_left(&c) >= len) {
		uint64_t kind = cursor_uint(&c, 1);
		struct slice content = cursor_slice(&c, cursor_left(&c));

		job->used_split_files = kind & REPLY_USED_SPLIT_FILES;
		job->is_incomplete = kind & REPLY_INCOMPLETE;
		if (kind != REPLY_FAILURE)
			job->records = content;
		else
			fail(job, content);
		if (!job->keep_worker)
			worker_finish(job->worker);
	}
}

static bool is_sending(const struct job *job)
{
	return job->sent < job->request.len;
}

static void transfer(struct job *job)
{
	int socket = job->worker->socket;
	bool sending = is_sending(job);
	ssize_t count = sending ? send(socket, job->request.data + job->sent,
				       job->request.len - job->sent, MSG_DONTWAIT | MSG_NOSIGNAL)
				: recv(socket, buf_reserve(&job->reply, RECEIVE_SIZE), RECEIVE_SIZE,
				       MSG_DONTWAIT);

	if (count < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (count <= 0) {
		job->has_crashed = true;
		fail(job, slice_of("its reader crashed or was killed"));
	} else if (sending) {
		job->sent += count;
	} else {
		buf_commit(&job->reply, count);
		finish_if_whole(job);
	}
}

/* Counts seconds one by one, so that the time spent suspended by Ctrl-Z counts as only one. */
static bool second_has_passed(struct running *running)
{
	int64_t now = monotonic_ns();

	if (now - running->last_tick_ns < NS_PER_S)
		return false;
	running->last_tick_ns = now;
	return true;
}

static void wait_for_progress(struct running *running, const struct symbol_options *options)
{
	struct pollfd waits[MAX_PARALLEL_JOBS];
	size_t kept = 0;

	for (size_t i = 0; i < running->len; i++)
		waits[i] = (struct pollfd){ .fd = running->jobs[i]->worker->socket,
					    .events = is_sending(running->jobs[i]) ? POLLOUT
										   : POLLIN };
	poll(waits, running->len, options->meanwhile ? options->meanwhile(options->context) : 1000);

	bool tick = second_has_passed(running);

	for (size_t i = 0; i < running->len; i++) {
		struct job *job = running->jobs[i];

		if (waits[i].revents)
			transfer(job);
		else if (tick && ++job->silent_s >= options->patience_s)
			fail(job, slice_of("reading it takes too long"));
		if (!is_over(job))
			running->jobs[kept++] = job;
	}
	running->len = kept;
}

static size_t parallel_limit(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
		return MAX_PARALLEL_JOBS; /* more CPUs than the set holds */
	return MIN(CPU_COUNT(&cpus), MAX_PARALLEL_JOBS);
}

void jobs_run(struct job *const *jobs, size_t count, const struct symbol_options *options)
{
	struct running running = { .last_tick_ns = monotonic_ns() };
	size_t limit = parallel_limit();

	for (size_t next = 0; next < count || running.len;) {
		if (next < count && running.len < limit) {
			struct job *job = jobs[next++];

			begin(job);
			if (!is_over(job))
				running.jobs[running.len++] = job;
		} else {
			wait_for_progress(&running, options);
		}
	}
}
