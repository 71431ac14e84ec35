#include "cmd/dumper.h"

#include <signal.h>

#include "base/clock.h"
#include "cmd/messages.h"
#include "unwind/capture/gdb.h"

#define GDB_TIME_LIMIT_NS (120 * NS_PER_S)

const struct dumper_kind dumper_kinds[] = {
	{ "native" },
	{ "ptrace", .stops_every_thread = true },
	{ "eu" },
	{ "pteu", .no_lines = true },
	{ "gdb", .runs_gdb = true, .stops_every_thread = true },
	{ "readnever", .runs_gdb = true, .stops_every_thread = true, .no_lines = true },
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
	VEC_FOR_EACH (target, &dumper->targets)
		live_destroy(*target);
	VEC_FREE(&dumper->targets);
	unwinder_destroy(dumper->unwinder);
	dumper->unwinder = NULL;
}

static bool wants_tid(void *dumper, pid_t tid)
{
	return filter_wants_tid(&((struct dumper *)dumper)->pipeline->filter, tid);
}

static bool wants_thread(void *dumper, thread_id thread, enum thread_state state)
{
	return filter_wants_thread(&((struct dumper *)dumper)->pipeline->filter, thread, state);
}

static int open_targets(struct dumper *dumper, struct error *err)
{
	struct pipeline *pipeline = dumper->pipeline;
	struct unwinder_options unwinder_options = *dumper->unwinder_options;
	struct live_options options = {
		.stop_policy = dumper->kind->stops_every_thread ? STOP_ALWAYS : STOP_WHEN_NEEDED,
		.thread_details = pipeline_needs_thread_details(pipeline),
		.context = dumper,
		.notices = &stderr_notices,
	};

	if (dumper->no_stop)
		options.stop_policy = STOP_NEVER;
	if (!pipeline->saver) {
		options.wants_tid = wants_tid;
		options.wants_thread = wants_thread;
	}
	unwinder_options.symbols.no_lines = dumper->kind->no_lines;
	dumper->unwinder = unwinder_create(&pipeline->profile, &unwinder_options);
	VEC_FOR_EACH (pid, &dumper->pids->list) {
		struct live *target;
		int rc = live_create(*pid, &pipeline->profile, dumper->unwinder, &options, &target,
				     err);

		if (rc < 0)
			return rc;
		VEC_PUSH(&dumper->targets, target);
	}
	return 0;
}

static int take_native(struct dumper *dumper, int64_t time_ns, struct snapshot_cost *cost,
		       struct error *err)
{
	int rc = dumper->unwinder ? 0 : open_targets(dumper, err);
	int64_t start = monotonic_ns();

	for (size_t i = 0; rc == 0 && i < dumper->targets.len; i++)
		rc = live_capture(dumper->targets.items[i], &cost->stops, err);
	cost->reading_ns += monotonic_ns() - start;
	for (size_t i = 0; rc == 0 && i < dumper->targets.len; i++)
		live_emit(dumper->targets.items[i], time_ns, &dumper->pipeline->sink);
	return rc;
}

static int run_gdb(struct dumper *dumper, pid_t pid, struct snapshot_cost *cost, struct error *err)
{
	struct pipeline *pipeline = dumper->pipeline;
	struct gdb_options options = { dumper->kind->no_lines, GDB_TIME_LIMIT_NS };
	struct import import = { &pipeline->profile, &pipeline->sink, &stderr_notices };
	uint64_t before = pipeline->received.samples;
	int64_t start = monotonic_ns();
	sigset_t job_stops, usual;

	if (kill(pid, 0) < 0 && errno == ESRCH)
		return error_set(err, ESRCH, "no such process: %d", pid);

	/* Were we suspended, gdb would block on its output with the target frozen. */
	sigemptyset(&job_stops);
	sigaddset(&job_stops, SIGTSTP);
	sigaddset(&job_stops, SIGTTIN);
	sigaddset(&job_stops, SIGTTOU);
	sigprocmask(SIG_BLOCK, &job_stops, &usual);

	int rc = gdb_capture(pid, &options, &import, err);
	int64_t elapsed = monotonic_ns() - start;

	sigprocmask(SIG_SETMASK, &usual, NULL);
	if (rc == 0) {
		cost->reading_ns += elapsed;
		cost->stops.stopped += pipeline->received.samples - before;
		cost->stops.longest_ns = MAX(cost->stops.longest_ns, elapsed);
	}
	return rc;
}

int dumper_take(struct dumper *dumper, struct snapshot_cost *cost, struct error *err)
{
	int64_t time_ns = wall_clock_ns();
	int rc = dumper->kind->runs_gdb ? 0 : take_native(dumper, time_ns, cost, err);

	for (size_t i = 0; dumper->kind->runs_gdb && rc == 0 && i < dumper->pids->list.len; i++)
		rc = run_gdb(dumper, dumper->pids->list.items[i], cost, err);
	if (rc == 0)
		sink_end_snapshot(&dumper->pipeline->sink, time_ns);
	return rc;
}
