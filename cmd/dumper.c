#include "cmd/dumper.h"

#include <signal.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "capture/process/gdb.h"
#include "capture/process/seccomp.h"
#include "cmd/interrupt.h"
#include "cmd/messages.h"

#if WITH_BPF
#include "capture/bpf/tasks/task_iterator.h"
#endif

#define GDB_TIME_LIMIT_NS (120 * NS_PER_S)

const struct dumper_kind dumper_kinds[] = {
	{ .name = "native" },
	{ .name = "ptrace", .stops_every_thread = true },
	{ .name = "eu" },
	{ .name = "pteu", .no_lines = true },
	{ .name = "gdb", .runs_gdb = true, .stops_every_thread = true },
	{ .name = "readnever", .runs_gdb = true, .stops_every_thread = true, .no_lines = true },
	{ 0 },
};

const struct dumper_kind *dumper_kind_named(struct slice name)
{
	for (const struct dumper_kind *kind = dumper_kinds; kind->name; kind++)
		if (slice_is(name, kind->name))
			return kind;
	return NULL;
}

void dumper_deinit(struct dumper *dumper)
{
	live_destroy(dumper->live);
	dumper->live = NULL;
	inspectors_destroy(dumper->inspectors);
	dumper->inspectors = NULL;
	age_reader_deinit(&dumper->ages);
	if (dumper->scanner)
		dumper->scanner->destroy(dumper->scanner);
	dumper->scanner = NULL;
	unwinder_destroy(dumper->unwinder);
	dumper->unwinder = NULL;
}

static bool wants_tid(void *dumper, pid_t tid)
{
	return filter_wants_tid(&((struct dumper *)dumper)->pipeline->filter, tid);
}

static bool wants_thread(void *dumper, thread_id thread, enum thread_state state)
{
	struct filter *filter = &((struct dumper *)dumper)->pipeline->filter;

	return thread ? filter_wants_thread(filter, thread, state)
		      : filter_wants_state(filter, state);
}

static struct live_options live_options_of(struct dumper *dumper)
{
	struct pipeline *pipeline = dumper->pipeline;
	bool in_detail = pipeline_needs_thread_details(pipeline);
	struct live_options options = {
		.threads = { .stop_policy = dumper->kind->stops_every_thread ? STOP_ALWAYS
									     : STOP_WHEN_NEEDED,
			     .thread_details = in_detail,
			     .kernel_frames = dumper->kernel_frames,
			     .ages = in_detail ? &dumper->ages : NULL,
			     .context = dumper },
		.use_perf = true,
		.scanner = dumper->scanner,
		.inspectors = dumper->inspectors,
		.notices = &stderr_notices,
	};

	if (dumper->no_stop)
		options.threads.stop_policy = STOP_NEVER;
	if (!pipeline_needs_every_thread(pipeline)) {
		options.wants_tid =
			patterns_given(&pipeline->filter.options->tids) ? wants_tid : NULL;
		options.threads.wants_thread = wants_thread;
	}
	return options;
}

/* Among several processes an exit is routine, and any other failure is worth one warning. */
static void note_lost_process(struct dumper *dumper, int rc, const struct error *err)
{
	if (rc == -ESRCH || dumper->warned_of_process)
		return;
	dumper->warned_of_process = true;
	say("%s; it is left out, as is any other process that cannot be read", err->message);
}

static void start_native(struct dumper *dumper)
{
	struct profile *profile = &dumper->pipeline->profile;
	struct unwinder_options unwinding = *dumper->unwinder_options;
	struct inspector_options inspecting = {
		.queries = dumper->query_mode,
		.waits = dumper->pipeline->wants_waits ? WAITS_ALL : WAITS_IN_DEADLOCKS,
		.goroutines = dumper->goroutines,
		.no_runtimes = unwinding.no_runtimes,
		.debug_dirs = &unwinding.symbols.debug_dirs,
		.notices = &stderr_notices,
	};

	descriptors_raise_limit();
	unwinding.symbols.no_lines = dumper->kind->no_lines;
	dumper->inspectors = inspectors_create(profile, &inspecting);
	dumper->unwinder = unwinder_create(profile, &unwinding);
#if WITH_BPF
	dumper->scanner = task_iterator_create(&stderr_notices);
#endif

	struct live_options options = live_options_of(dumper);

	dumper->live = live_create(profile, dumper->unwinder, &options);
}

static int take_native(struct dumper *dumper, int64_t time_ns, struct snapshot_cost *cost,
		       struct error *err)
{
	if (!dumper->live)
		start_native(dumper);

	int64_t start = monotonic_ns();
	int rc = live_capture(dumper->live, dumper->pids, err);

	cost->reading_ns += monotonic_ns() - start;
	if (rc == 0)
		live_emit(dumper->live, time_ns, &dumper->pipeline->sink);

	struct stop_cost stops = live_take_cost(dumper->live);

	cost->stops.stopped += stops.stopped;
	cost->stops.longest_ns = MAX(cost->stops.longest_ns, stops.longest_ns);
	return rc;
}

static int run_gdb(struct dumper *dumper, pid_t pid, struct snapshot_cost *cost, struct error *err)
{
	struct pipeline *pipeline = dumper->pipeline;
	struct gdb_options options = { .readnever = dumper->kind->no_lines,
				       .time_limit_ns = GDB_TIME_LIMIT_NS,
				       .is_cancelled = interrupt_arrived };
	struct import import = { .profile = &pipeline->profile,
				 .sink = &pipeline->sink,
				 .notices = &stderr_notices };
	uint64_t before = pipeline->received.samples;
	int64_t start = monotonic_ns();

	if (kill(pid, 0) < 0 && errno == ESRCH)
		return error_set(err, ESRCH, "no such process: %d", pid);

	int rc = gdb_capture(pid, &options, &import, err);
	int64_t elapsed = monotonic_ns() - start;

	if (rc == 0) {
		cost->reading_ns += elapsed;
		cost->stops.stopped += pipeline->received.samples - before;
		cost->stops.longest_ns = MAX(cost->stops.longest_ns, elapsed);
	}
	return rc;
}

static int take_with_gdb(struct dumper *dumper, struct snapshot_cost *cost, struct error *err)
{
	int first_failure = error_set(err, ESRCH, "the processes have exited");
	bool any_read = false;

	VEC_FOR_EACH (pid, &dumper->pids->list) {
		struct error failure;
		int rc = run_gdb(dumper, *pid, cost, &failure);

		any_read |= rc == 0;
		if (rc < 0 && first_failure == -ESRCH) {
			first_failure = rc;
			*err = failure;
		}
	}
	if (any_read)
		note_lost_process(dumper, first_failure, err);
	return any_read ? 0 : first_failure;
}

static void warn_of_filters(struct dumper *dumper)
{
	VEC_FOR_EACH (pid, &dumper->pids->list) {
		if (dumper->warned_of_filter || !seccomp_any_has_filter(*pid))
			continue;
		dumper->warned_of_filter = true;
		say("process %d has a seccomp filter; if that lacks restart_syscall, the stops of -d %s can kill it, which those of -d native do not",
		    *pid, dumper->kind->name);
	}
}

int dumper_take(struct dumper *dumper, struct snapshot_cost *cost, struct error *err)
{
	if (dumper->kind->stops_every_thread)
		warn_of_filters(dumper);

	int64_t time_ns = wall_clock_ns();
	int rc = dumper->kind->runs_gdb ? take_with_gdb(dumper, cost, err)
					: take_native(dumper, time_ns, cost, err);

	if (rc == 0)
		sink_end_snapshot(&dumper->pipeline->sink, time_ns);
	return rc;
}
