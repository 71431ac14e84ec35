#include "capture/process/thread_reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "capture/process/perf_peek.h"
#include "capture/process/perf_ring.h"
#include "capture/process/seccomp.h"
#include "capture/process/syscalls.h"

/* A thread that keeps waking during the copy is as good as running. */
#define MAX_TORN_COPIES 3
#define MAX_ATTEMPTS 12
#define MAX_PERF_SAMPLES 3
#define PATIENCE_NS (500 * NS_PER_MS)
#define BRIEF_PATIENCE_NS NS_PER_MS

/* One thread, through all the attempts that it takes. */
struct attempt {
	struct thread_reader *reader;
	struct process *process;
	pid_t tid;
	struct task_files *files;
	struct run_watch watch; /* its progress is 0 once a copy has used it */
	enum stop_policy policy;
	bool must_stop;
	bool was_stopped;
	bool uses_scanner; /* in place of /proc */
	bool scanner_has_failed;
	int perf_samples;
	struct copy_plan plan;
	struct snapshot snap;
	struct thread_reading reading;
};

void thread_reader_deinit(struct thread_reader *reader)
{
	tracer_end(&reader->tracer);
	buf_deinit(&reader->stack);
	go_threads_deinit(&reader->go_threads);
	map_deinit(&reader->known_by_tid);
	VEC_FREE(&reader->known);
}

void thread_reader_end_snapshot(struct thread_reader *reader)
{
	tracer_end(&reader->tracer);
	reader->reread_maps = false;
	VEC_FOR_EACH (known, &reader->known)
		known->stage = AHEAD_NOTHING;
	/* Threads come and go; forget them all before the dead ones add up. */
	if (reader->known.len > 2 * reader->process->threads.list.len + 64) {
		map_deinit(&reader->known_by_tid);
		reader->known.len = 0;
	}
}

struct remembered_thread *thread_reader_find(struct thread_reader *reader, pid_t tid)
{
	size_t next = reader->last_found + 1;

	/* Every pass meets the threads in the same order, and a large table is slow to probe. */
	if (next < reader->known.len && reader->known.items[next].tid == tid)
		return &reader->known.items[++reader->last_found];

	const uint64_t *index_plus_one = map_find(&reader->known_by_tid, tid);

	if (!index_plus_one)
		return NULL;
	reader->last_found = *index_plus_one - 1;
	return &reader->known.items[reader->last_found];
}

struct remembered_thread *thread_reader_entry(struct thread_reader *reader, pid_t tid)
{
	uint64_t *index_plus_one = map_slot(&reader->known_by_tid, tid);

	if (!*index_plus_one) {
		VEC_PUSH(&reader->known, { .tid = tid });
		*index_plus_one = reader->known.len;
	}
	return &reader->known.items[*index_plus_one - 1];
}

static void load_registers(struct registers *regs, const struct arch *arch,
			   const struct task_syscall *syscall)
{
	*regs = (struct registers){ .pc = syscall->pc };
	register_set(regs, arch->sp, syscall->sp);
	/* vfork() keeps its return address in one of them. */
	for (size_t i = 0; i < SYSCALL_ARG_COUNT && syscall->number != NO_SYSCALL; i++)
		register_set(regs, arch->syscall_args[i], syscall->args[i]);
}

enum { UNCHANGED = 1 };

static bool inspectors_copy(const struct inspector *list)
{
	while (list && !list->copy)
		list = list->next;
	return list;
}

/* Returns 0, UNCHANGED, -EAGAIN if the thread ran meanwhile, or -EBUSY if it is running. */
static int copy_sleeping_once(struct attempt *a)
{
	const struct remembered_thread *known = thread_reader_find(a->reader, a->tid);
	struct task_syscall *syscall = &a->reading.syscall;
	struct inspector *inspectors = a->reader->inspectors;
	struct run_watch watch = a->watch;
	int rc = watch.progress ? 0 : run_watch_start_open(&watch, a->files);

	a->watch.progress = 0;
	if (rc == 0 && known && known->reading.progress == watch.progress) {
		INSPECT(inspectors, copy, a->process);
		return !inspectors_copy(inspectors) || run_watch_unmoved(&watch) ? UNCHANGED
										 : -EAGAIN;
	}
	if (rc == 0)
		rc = task_read_open_syscall(task_file(a->files, TASK_SYSCALL), syscall);
	if (rc < 0)
		return rc;
	if (!syscall->pc)
		return -ENODATA;
	load_registers(&a->snap.regs, a->process->space.arch, syscall);

	uint8_t *buffer = (uint8_t *)buf_reserve(&a->reader->stack, copy_plan_size(&a->plan));
	bool copied = copy_stacks(a->process, &a->plan, buffer, &a->snap);

	INSPECT(inspectors, copy, a->process);
	if (!run_watch_unmoved(&watch))
		return -EAGAIN;
	a->reading.method = CAPTURE_NO_STOP;
	a->reading.progress = run_watch_is_exact(&watch) ? watch.progress : 0;
	return copied ? 0 : -EFAULT;
}

static bool can_scan(const struct attempt *a)
{
	return task_scanner_may_work(a->reader->scanner) && !a->scanner_has_failed;
}

static void keep_scanned(void *out, const struct scanned_task *task)
{
	*(struct scanned_task *)out = *task;
}

static bool scan_thread(struct attempt *a, struct scanned_task *out)
{
	struct task_scanner *scanner = a->reader->scanner;

	*out = (struct scanned_task){ 0 };
	if (task_scanner_works(scanner))
		scanner->scan(scanner, SCAN_THREAD, a->tid, keep_scanned, out);
	a->scanner_has_failed = out->summary.tid != a->tid;
	return !a->scanner_has_failed;
}

/* Returns 0, -EAGAIN if the thread ran meanwhile or the scanner failed, or -EBUSY. */
static int copy_scanned_once(struct attempt *a)
{
	struct scanned_task before, after;

	if (!scan_thread(a, &before))
		return -EAGAIN;
	if (!scanned_task_is_still(&before))
		return before.is_on_cpu ? -EBUSY : -ENODATA;
	a->snap.regs = before.regs;

	uint8_t *buffer = (uint8_t *)buf_reserve(&a->reader->stack, copy_plan_size(&a->plan));
	bool copied = copy_stacks(a->process, &a->plan, buffer, &a->snap);

	INSPECT(a->reader->inspectors, copy, a->process);
	if (!scan_thread(a, &after) || !scanned_task_has_stayed(before.switches_before, &after))
		return -EAGAIN;
	a->reading.was_running = after.summary.state == 'R';
	a->reading.syscall = before.syscall;
	a->reading.method = CAPTURE_NO_STOP;
	a->reading.progress = after.summary.progress;
	return copied ? 0 : -EFAULT;
}

/* As ps shows it, or 0. */
static char state_of(const struct attempt *a)
{
	struct task_stat stat;

	return task_read_open_stat(task_file(a->files, TASK_STAT), &stat) < 0 ? '\0' : stat.state;
}

/* For a thread that is off its CPU. Through /proc that must be a sleeper. */
static int copy_still(struct attempt *a)
{
	int rc = -EAGAIN;

	for (int i = 0; i < MAX_TORN_COPIES && rc == -EAGAIN; i++) {
		a->uses_scanner &= can_scan(a);
		a->reading.was_running = false;
		rc = a->uses_scanner ? copy_scanned_once(a) : copy_sleeping_once(a);
	}
	if (rc == -ENOSYS && state_of(a) == 'R')
		rc = -EBUSY;
	if (rc != -EAGAIN && rc != -EBUSY)
		return rc;
	a->reading.was_running = true;
	return -EBUSY;
}

static int copy_still_by_scanner(struct attempt *a)
{
	a->uses_scanner = true;
	return copy_still(a);
}

static int copy_stopped(struct attempt *a)
{
	struct stop_cost *cost = a->reader->cost;
	/* Repeating the call of a long sleeper would start its timeout over, at every snapshot. */
	struct hold_request request = { .tid = a->tid,
					.plan = a->plan,
					.repeat_broken_call =
						a->policy != STOP_ALWAYS || a->reading.was_running,
					.has_filter =
						seccomp_has_filter(a->process->tasks_fd, a->tid),
					.inspectors = a->reader->inspectors };
	struct hold_result result;

	if (!HOLD_CAN_REPEAT_CALLS && request.has_filter && a->reading.was_running &&
	    a->policy != STOP_ALWAYS)
		return -ENOTRECOVERABLE;

	int rc = tracer_hold(&a->reader->tracer, a->process, &request, &result);

	a->reader->restarted_timeout |= result.was_kept_from_restart;
	if (result.held_ns) {
		cost->stopped += !a->was_stopped;
		cost->longest_ns = MAX(cost->longest_ns, result.held_ns);
		a->was_stopped = true;
	}
	if (rc == -EFAULT && !result.snap.regs.pc)
		return -ENODATA;
	if (rc < 0)
		return rc;
	a->snap = result.snap;
	a->reading.method = CAPTURE_PTRACE;
	a->reading.progress = 0;
	return 0;
}

/* A thread that gets no sample at once probably waits for a CPU, where the scanner can read it. */
static int copy_running(struct attempt *a)
{
	int64_t end = monotonic_ns() + PATIENCE_NS;

	if (can_scan(a) && a->reader->scanner->state == SCANNER_READY && !a->uses_scanner) {
		int rc = copy_still_by_scanner(a);

		if (rc != -EBUSY)
			return rc;
	}
	for (int i = 0; can_scan(a) ? monotonic_ns() < end : i < MAX_ATTEMPTS; i++) {
		bool is_brief = can_scan(a);
		int rc = perf_peek(a->files, is_brief ? BRIEF_PATIENCE_NS : PATIENCE_NS,
				   &a->reader->stack, &a->snap);

		if (rc == -ENOTSUP)
			return rc;
		if (rc != -EAGAIN && (rc != -EBUSY || !is_brief)) {
			a->reading.method = CAPTURE_PERF;
			a->reading.progress = 0;
			a->perf_samples++;
			return rc;
		}
		rc = rc == -EBUSY ? copy_still_by_scanner(a) : copy_still(a);
		if (rc != -EBUSY)
			return rc;
	}
	return -ENOTSUP;
}

static int copy(struct attempt *a)
{
	int rc = a->must_stop ? -EBUSY : copy_still(a);
	bool may_sample = a->policy == STOP_NEVER || a->policy == STOP_WHEN_NEEDED;

	/* A thread that gets no CPU for a sample would get none for a stop. */
	if (rc == -EBUSY && may_sample && !a->must_stop && a->reader->use_perf) {
		rc = copy_running(a);
		if (rc != -ENOTSUP)
			return rc;
		rc = -EBUSY;
	}
	if (rc == -EBUSY && !a->must_stop && can_scan(a) && !a->reader->scans_only_sleepers)
		rc = copy_still_by_scanner(a);
	if (rc != -EBUSY || a->policy == STOP_NEVER)
		return rc;
	rc = copy_stopped(a);
	if (rc != -ETIMEDOUT && (rc != -EPERM || a->policy == STOP_ALWAYS))
		return rc;

	/* It may have gone into an uninterruptible sleep, where it can be read as it is. */
	a->policy = STOP_NEVER;
	a->must_stop = false;

	int second = copy_still(a);

	return second == -EBUSY ? rc : second;
}

static bool reads_a_pipe(const struct attempt *a)
{
	AUTO_FREE char *path = must_format("%d/fd/%d", a->tid, (int)a->reading.syscall.args[0]);
	struct statx status;

	/* Without DONT_SYNC, a file on a stalled network mount would stall us. */
	return a->reading.syscall.number == SYS_read &&
	       statx(a->process->tasks_fd, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0 &&
	       S_ISFIFO(status.stx_mode);
}

static bool filter_bears_stop(const struct attempt *a)
{
	enum call_resumption resumption = resumption_of(&a->reading.syscall);

	if (resumption == RESUMES_AS_ITSELF || !seccomp_has_filter(a->process->tasks_fd, a->tid))
		return true;
	return HOLD_CAN_REPEAT_CALLS &&
	       (resumption == RESUMES_BY_RESTART ||
		(seccomp_may_read_filters() && !a->reader->restarted_timeout));
}

/* Whether a thread that is not running would see nothing of a stop. */
static bool may_stop_sleeper(const struct attempt *a)
{
	char state = a->policy == STOP_NEVER ? '\0' : state_of(a);

	return state == 'T' ||
	       (state == 'S' &&
		(syscall_survives_stop(a->reading.syscall.number) || reads_a_pipe(a)) &&
		filter_bears_stop(a));
}

/*
 * perf's copy leaves out the red zone, and ends at the first page that is not mapped in, such as
 * the unused middle of a large buffer. Reading the stack once cures that for the next sample.
 */
static bool can_better_sample(struct attempt *a)
{
	bool is_full = a->snap.copies[0].len > PERF_SAMPLE_SIZE - KIB;

	if (is_full || a->perf_samples >= MAX_PERF_SAMPLES) {
		if (a->policy == STOP_NEVER)
			return false;
		a->policy = STOP_IF_RUNNING;
		return true;
	}
	copy_stacks(a->process, &a->plan,
		    (uint8_t *)buf_reserve(&a->reader->stack, copy_plan_size(&a->plan)), &a->snap);
	return true;
}

/* Changes the attempt so that another could get further than `walk`, if anything would. */
static bool can_do_better(struct attempt *a, const struct walk *walk)
{
	bool adds_goroutine =
		walk->go_switch_pc &&
		copy_plan_add_goroutine(&a->plan,
					go_threads_find(&a->reader->go_threads, &a->process->space,
							walk->go_switch_pc, walk->last_sp));

	if (adds_goroutine && a->reading.method != CAPTURE_PERF)
		return true;
	if (a->reading.method == CAPTURE_PERF &&
	    (walk->end == STACK_PAST_COPY || walk->end == STACK_UNKNOWN_REG))
		return can_better_sample(a);
	switch (walk->end) {
	case STACK_PAST_COPY:
		return copy_plan_widen(&a->plan, a->process, &a->snap, walk->last_sp);
	case STACK_UNKNOWN_REG:
		if (a->reading.method != CAPTURE_NO_STOP || a->uses_scanner)
			return false; /* there are no more registers */
		a->uses_scanner = can_scan(a);
		a->must_stop = !a->uses_scanner && may_stop_sleeper(a);
		return a->uses_scanner || a->must_stop;
	case STACK_BAD_ADDRESS: /* a library may have been loaded since the map was read */
		if (a->reader->reread_maps || process_has_left_program(a->process))
			return false;
		a->reader->reread_maps = true;
		tracer_end(&a->reader->tracer);
		process_reread_maps(a->process);
		return true;
	default:
		return false;
	}
}

/* For a thread that is stopped in any case: what it was doing, which the stop itself would hide. */
static void observe_before_stop(struct attempt *a)
{
	int rc = task_read_open_syscall(task_file(a->files, TASK_SYSCALL), &a->reading.syscall);

	a->reading.was_running = rc == -EBUSY || (rc < 0 && state_of(a) == 'R');
	a->must_stop = rc < 0 || a->reading.syscall.pc;
}

void thread_read(struct thread_reader *reader, struct task_files *files,
		 const struct run_watch *watch, enum stop_policy policy, struct thread_reading *out)
{
	struct process *process = reader->process;
	pid_t tid = files->tid;
	struct attempt a = { .reader = reader,
			     .process = process,
			     .tid = tid,
			     .files = files,
			     .watch = *watch,
			     .policy = policy,
			     .plan = FIRST_COPY_PLAN,
			     .reading.syscall.number = NO_SYSCALL };

	if (policy == STOP_ALWAYS)
		observe_before_stop(&a);
	for (int attempts = 1;; attempts++) {
		int rc = copy(&a);

		if (rc == UNCHANGED) {
			*out = thread_reader_find(reader, tid)->reading;
			out->copy_is_current = true;
			return;
		}
		if (rc < 0 && attempts == 1)
			*out = (struct thread_reading){ .error = rc,
							.was_running = a.reading.was_running };
		out->copy_is_current = false;
		if (rc < 0)
			break; /* an earlier, shorter stack stands */

		const struct walk *walk =
			unwinder_walk(process->unwinder, &process->space, &a.snap);

		a.reading.stack = unwinder_keep_walk(process->unwinder, &process->space);
		a.reading.end = walk->end;
		a.reading.copy_is_current = a.reading.method != CAPTURE_PERF;
		*out = a.reading;
		if (attempts == MAX_ATTEMPTS || !can_do_better(&a, walk))
			break;
	}
	thread_reader_entry(reader, tid)->reading = *out;
}
