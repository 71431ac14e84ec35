#include "capture/process/live.h"

#include <stdio.h>

#include "capture/process/access.h"
#include "capture/process/kernel_stack.h"
#include "capture/process/syscalls.h"

#define MAX_EXECS 3

struct captured {
	struct sample sample; /* its stack is set only if the thread could not be read */
	bool has_raw_stack;
	raw_stack_id raw_stack;
	stack_id kernel_stack_plus_one;
	struct task_syscall syscall;
};

struct live {
	struct live_options options;
	struct profile *profile;
	struct process process;
	struct thread_reader reader;
	VEC(struct captured) captured;
	struct error refusal; /* of the last capture; empty if there was none */
	bool warned_of_refusal;
};

int live_create(pid_t pid, struct profile *profile, struct unwinder *unwinder,
		const struct live_options *options, struct live **out, struct error *err)
{
	struct live *live = must_alloc(1, sizeof(*live));
	int rc = process_open(&live->process, pid, profile, unwinder, err);

	if (rc < 0) {
		free(live);
		return rc;
	}
	live->options = *options;
	live->profile = profile;
	live->reader.process = &live->process;
	if (options->queries)
		live->reader.hook = queries_hold_hook(options->queries);
	live->reader.use_perf = options->use_perf;
	*out = live;
	return 0;
}

void live_destroy(struct live *live)
{
	if (!live)
		return;
	thread_reader_deinit(&live->reader);
	process_close(&live->process);
	VEC_FREE(&live->captured);
	free(live);
}

enum thread_state thread_state_of_letter(char letter)
{
	switch (letter) {
	case 'R':
		return STATE_RUNNING;
	case 'S':
	case 'I':
		return STATE_SLEEPING;
	case 'D':
		return STATE_DISK;
	case 'T':
	case 't':
		return STATE_STOPPED;
	default:
		return STATE_UNKNOWN;
	}
}

static void describe_thread(struct live *live, pid_t tid, bool in_detail, struct sample *sample)
{
	struct thread thread = { live->process.pid, tid, .process_name = live->process.name };
	struct task_stat stat;

	if (in_detail && task_read_stat(live->process.tasks_fd, tid, &stat) == 0) {
		thread.name = profile_add_text(live->profile, stat.name);
		sample->state = thread_state_of_letter(stat.state);
		sample->cpu_plus_one = stat.cpu + 1;
	}
	sample->thread = profile_add_thread(live->profile, &thread);
}

string_id add_syscall_name(struct profile *profile, long number)
{
	const char *name = syscall_name(number);
	char text[32];

	if (number == NO_SYSCALL)
		return 0;
	if (!name)
		snprintf(text, sizeof(text), "syscall_%ld", number);
	return profile_add_text(profile, name ? name : text);
}

static bool has_exited(const struct live *live, pid_t tid)
{
	struct task_stat stat;

	return task_read_stat(live->process.tasks_fd, tid, &stat) < 0 || task_has_exited(&stat);
}

static stack_id add_refused_stack(struct live *live, pid_t tid)
{
	pid_t tracer = tracer_of(live->process.tasks_fd, tid);
	AUTO_FREE char *reason = tracer ? must_format("traced by %d", tracer) : NULL;

	if (tracer)
		explain_traced(live->process.pid, tracer, &live->refusal);
	else
		explain_refusal(live->process.tasks_fd, live->process.pid, tid, &live->refusal);
	return profile_add_unread_stack(live->profile, reason ? reason : "not permitted");
}

static stack_id add_unread_stack(struct live *live, pid_t tid, int error)
{
	const char *reason = strerror(-error);

	if (error == -EBUSY)
		reason = "running";
	else if (error == -ESRCH || has_exited(live, tid))
		reason = "exited";
	else if (error == -EPERM || error == -EACCES)
		return add_refused_stack(live, tid);
	else if (error == -ETIMEDOUT)
		reason = "did not stop";
	else if (error == -ENODATA)
		reason = "runs in the kernel only";
	else if (error == -EFAULT)
		reason = "unreadable memory";
	return profile_add_unread_stack(live->profile, reason);
}

static bool is_wanted(const struct live *live, thread_id thread, enum thread_state state)
{
	const struct live_options *options = &live->options;

	return !options->wants_thread || options->wants_thread(options->context, thread, state);
}

static enum stop_policy stop_policy_for(const struct live *live, const struct sample *sample)
{
	enum stop_policy policy = live->options.stop_policy;

	/* A stop cannot land in an uninterruptible sleep. */
	if (policy == STOP_ALWAYS && sample->state == STATE_DISK)
		policy = STOP_WHEN_NEEDED;
	if (policy == STOP_WHEN_NEEDED && !is_wanted(live, sample->thread, STATE_RUNNING))
		policy = STOP_NEVER;
	return policy;
}

/* What only a sleeper has. It counts if the thread has not run since `watch` was started. */
static void add_sleep_details(struct live *live, struct run_watch *watch, struct captured *captured)
{
	struct sample *sample = &captured->sample;
	stack_id kernel;

	if (live->options.ages && sample->cpu_plus_one)
		sample->asleep_ns = age_read(live->options.ages, watch->tasks_fd, watch->tid,
					     (int)sample->cpu_plus_one - 1);
	if (live->options.kernel_frames &&
	    kernel_stack_read(live->profile, watch->tasks_fd, watch->tid, &kernel) == 0)
		captured->kernel_stack_plus_one = kernel + 1;
	if (!run_watch_unmoved(watch)) {
		sample->asleep_ns = 0;
		captured->kernel_stack_plus_one = 0;
	}
}

static void capture_thread(struct live *live, pid_t tid)
{
	const struct live_options *options = &live->options;
	struct captured captured = { .sample.weight = 1, .syscall.number = NO_SYSCALL };
	struct sample *sample = &captured.sample;
	struct thread_reading reading;

	if (options->wants_tid && !options->wants_tid(options->context, tid))
		return;

	CLEANUP(run_watch_stop) struct run_watch watch = { .schedstat_fd = -1 };
	bool is_watched = (options->ages || options->kernel_frames) &&
			  run_watch_start(&watch, live->process.tasks_fd, tid) == 0;

	describe_thread(live, tid, options->thread_details || options->stop_policy == STOP_ALWAYS,
			sample);
	if (!is_wanted(live, sample->thread, sample->state))
		return;
	if (options->queries)
		queries_before_stack(options->queries, &live->process, tid, options->stop_policy);
	thread_read(&live->reader, tid, stop_policy_for(live, sample), &reading);

	/* It may have woken, or fallen asleep, since its state was read. */
	if (reading.was_running)
		sample->state = STATE_RUNNING;
	else if (sample->state == STATE_RUNNING)
		sample->state = STATE_SLEEPING;
	if (reading.error) {
		sample->stack = add_unread_stack(live, tid, reading.error);
		sample->method =
			options->stop_policy == STOP_ALWAYS ? CAPTURE_PTRACE : CAPTURE_NO_STOP;
	} else {
		captured.has_raw_stack = true;
		captured.raw_stack = reading.stack;
		sample->method = reading.method;
		if (!reading.was_running)
			sample->syscall = add_syscall_name(live->profile, reading.syscall.number);
	}
	if (!reading.error && !reading.was_running)
		captured.syscall = reading.syscall;
	if (is_watched && !reading.was_running)
		add_sleep_details(live, &watch, &captured);
	if (options->queries)
		queries_after_stack(options->queries, &reading, sample);
	VEC_PUSH(&live->captured, captured);
}

static int capture_threads(struct live *live, struct error *err)
{
	int rc = process_refresh(&live->process, err);

	if (rc < 0)
		return rc;
	live->captured.len = 0;
	live->refusal.message[0] = '\0';
	VEC_FOR_EACH (tid, &live->process.threads.list)
		capture_thread(live, *tid);
	thread_reader_end_snapshot(&live->reader);
	return 0;
}

static bool has_any_stack(const struct live *live)
{
	VEC_FOR_EACH (captured, &live->captured)
		if (captured->has_raw_stack)
			return true;
	return false;
}

static int report_refusal(struct live *live, struct error *err)
{
	if (!live->refusal.message[0])
		return 0;
	if (!has_any_stack(live))
		return error_set(err, EPERM, "%s", live->refusal.message);
	if (!live->warned_of_refusal)
		notice_warn(live->options.notices, "%s", live->refusal.message);
	live->warned_of_refusal = true;
	return 0;
}

int live_capture(struct live *live, struct stop_cost *cost, struct error *err)
{
	live->reader.cost = *cost;

	int rc = capture_threads(live, err);

	/* After an exec, the new program is read. After an exit, what was read before it stands. */
	for (int execs = 0;
	     rc == 0 && execs < MAX_EXECS && process_has_left_program(&live->process); execs++) {
		rc = capture_threads(live, err);
		if (rc == -ESRCH && has_any_stack(live)) {
			rc = 0;
			break;
		}
	}
	*cost = live->reader.cost;
	return rc < 0 || process_has_left_program(&live->process) ? rc : report_refusal(live, err);
}

static void emit_waits(struct live *live, struct sink *sink)
{
	struct process *process = &live->process;
	AUTO_FREE struct seen_thread *threads = must_alloc(live->captured.len, sizeof(*threads));
	struct scene scene = { &process->space, process->unwinder, process->tasks_fd, threads };

	VEC_FOR_EACH (captured, &live->captured)
		threads[scene.thread_count++] =
			(struct seen_thread){ captured->sample, captured->syscall };
	waits_emit(&scene, live->options.waits, sink);
}

void live_emit(struct live *live, int64_t time_ns, struct sink *sink)
{
	live->profile->origin.command = live->process.executable;
	VEC_FOR_EACH (captured, &live->captured) {
		if (captured->has_raw_stack)
			captured->sample.stack =
				unwinder_named_stack(live->process.unwinder, captured->raw_stack);
		if (captured->kernel_stack_plus_one)
			captured->sample.stack = kernel_stack_join(
				live->profile, captured->kernel_stack_plus_one - 1,
				captured->sample.stack);
		captured->sample.time_ns = time_ns;
		sink_add(sink, &captured->sample);
	}
	emit_waits(live, sink);
}
