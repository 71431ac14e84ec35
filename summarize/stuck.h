/* --stuck: holds all samples back, then passes on those of the threads that never moved. */
#pragma once

#include "base/map.h"
#include "samples/sample.h"

struct stuck {
	struct sink sink;
	struct sink *next;
	const struct profile *profile;
	struct map index_by_tid; /* into `threads`, plus one */
	VEC(struct watched_thread) threads;
	VEC(int64_t) snapshot_times; /* of those that had a sample */
	bool in_snapshot;
	int64_t recorded_ns; /* in a recording, the longest time of any thread */
};

/* Borrows both. */
void stuck_init(struct stuck *stuck, const struct profile *profile, struct sink *next);
/* Accepts a zeroed one. */
void stuck_deinit(struct stuck *stuck);
/* Passes the samples on. Fails if there were some, but neither two snapshots nor a recording. */
int stuck_finish(struct stuck *stuck, struct error *err);
