/* Snapshots of live processes: every thread's stack, with its name, state and system call. */
#pragma once

#include "capture/process/observe.h"

struct live_options {
	struct observe_options threads;
	bool use_perf;		      /* for running threads, before any stop */
	struct task_scanner *scanner; /* borrowed; it may be NULL */
	/* A thread that it refuses is not touched. It may be NULL, and gets threads.context. */
	bool (*wants_tid)(void *context, pid_t tid);
	struct inspector *inspectors; /* borrowed */
	const struct notices *notices;
};

struct live;

/* Touches no process yet. Borrows the profile and the unwinder. */
struct live *live_create(struct profile *profile, struct unwinder *unwinder,
			 const struct live_options *options);
/* Accepts NULL. */
void live_destroy(struct live *live);

/*
 * Reads the threads of these processes, which may differ from call to call. One process that can
 * be read is enough. Returns -ESRCH once all have exited.
 */
int live_capture(struct live *live, const struct pids *pids, struct error *err);
/* Names the stacks of the last capture, and adds its samples and events with this time. */
void live_emit(struct live *live, int64_t time_ns, struct sink *sink);
/* What the stops have cost since the last call. */
struct stop_cost live_take_cost(struct live *live);
