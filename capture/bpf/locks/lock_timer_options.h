/* What a lock timer is asked to do, and what it has counted. */
#pragma once

#include "unwind/unwinder.h"

enum lock_timing { TIMING_WAITS, TIMING_HOLDS };

struct lock_timer_options {
	enum lock_timing timing;
	int64_t slower_than_ns;
	uint32_t rate;		 /* how many waits or holds a second get a record of their own */
	const char *only_symbol; /* this or `only_addr` may choose the lock whose holds are timed */
	uint64_t only_addr;
	bool follows_children; /* for waits */
	struct unwinder_options unwinder;
	const struct notices *notices;
};

struct lock_timer_stats {
	uint64_t count, single_count; /* waits or holds, and those that came one by one */
	uint64_t lost, lost_stacks;
	int64_t elapsed_ns;
	/* The share of one core that the BPF programs took; negative if the kernel does not say. */
	double bpf_load;
	/* For holds: how often a probe fired, and what getting to its program takes on average. */
	uint64_t hits;
	int64_t trap_ns;
};
