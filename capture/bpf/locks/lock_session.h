/*
 * One run of `locks --watch` or `locks --hold`, which sends events to a sink:
 *
 *     lock_session_open(), _attach(), _start(), _step() until the end, _finish(), _close()
 *
 * Every wait or hold is timed and added up in the kernel. Only as many as `rate` allows, the long
 * ones first, leave it one by one. samples/lock_watch.h describes the events.
 */
#pragma once

#include "capture/process/find.h"
#include "samples/sample.h"
#include "unwind/unwinder.h"

enum lock_timing { TIMING_WAITS, TIMING_HOLDS };

struct lock_session_options {
	enum lock_timing timing;
	int64_t slower_than_ns;
	uint32_t rate;		 /* a second */
	const char *only_symbol; /* for holds: the lock to time, by either; else NULL and 0 */
	uint64_t only_addr;
	bool follows_children; /* for waits */
	struct unwinder_options unwinder;
	const struct notices *notices;
};

struct lock_session_stats {
	uint64_t count, single_count; /* waits or holds, and those that came one by one */
	uint64_t lost, lost_stacks;
	int64_t elapsed_ns;
	/* The share of one core that the BPF programs took; negative if the kernel does not say. */
	double bpf_load;
	/* For holds: how often a probe fired, and what getting to its program takes on average. */
	uint64_t hits;
	int64_t trap_ns;
};

struct lock_session;

/* Loads the programs. Borrows all. Close `*out` even if this fails. */
int lock_session_open(const struct lock_session_options *options, struct profile *profile,
		      struct sink *sink, struct lock_session **out, struct error *err);
/* Accepts NULL. */
void lock_session_close(struct lock_session *s);

/* For holds, each process must have loaded its C library. */
int lock_session_attach(struct lock_session *s, const struct pids *pids, struct error *err);
/* `duration_ns` is 0 for no limit. */
void lock_session_start(struct lock_session *s, int64_t duration_ns);
/* Returns the monotonic time at which to call it again. */
int64_t lock_session_step(struct lock_session *s);
/* Removes the probes, and sends the rest, with what is still open. */
void lock_session_finish(struct lock_session *s);

struct lock_session_stats lock_session_stats(const struct lock_session *s);
