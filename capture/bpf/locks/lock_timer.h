/*
 * Times lock waits (`locks --watch`) or holds (`locks --hold`), and sends events to a sink:
 *
 *     lock_timer_open(), _attach(), _start(), _step() until the end, _finish(), _close()
 *
 * Every wait or hold is timed and added up in the kernel. Only as many as `rate` allows, the long
 * ones first, leave it one by one. samples/lock_watch.h describes the events.
 */
#pragma once

#include "capture/bpf/locks/lock_timer_options.h"
#include "capture/process/find.h"
#include "samples/sample.h"

struct lock_timer;

/* Loads the programs, and borrows the arguments. Close `*out` even if this fails. */
int lock_timer_open(const struct lock_timer_options *options, struct profile *profile,
		    struct sink *sink, struct lock_timer **out, struct error *err);
/* Accepts NULL. */
void lock_timer_close(struct lock_timer *t);

/* For holds, each process must have loaded its C library. */
int lock_timer_attach(struct lock_timer *t, const struct pids *pids, struct error *err);
/* `duration_ns` is 0 for no limit. */
void lock_timer_start(struct lock_timer *t, int64_t duration_ns);
/* Returns the monotonic time at which to call it again. */
int64_t lock_timer_step(struct lock_timer *t);
/* Removes the probes, and sends the rest, with what is still open. */
void lock_timer_finish(struct lock_timer *t);

struct lock_timer_stats lock_timer_stats(const struct lock_timer *t);
