/* --stuck: holds all samples back, then passes on those of the threads that never moved. */
#pragma once

#include "base/map.h"
#include "samples/sample.h"

struct stuck {
	struct sink sink;
	const struct profile *profile;
	struct map index_by_tid; /* into `threads`, plus one */
	VEC(struct watched_thread) threads;
	VEC(int64_t) snapshot_times; /* of those that had a sample */
	bool in_snapshot;
	int64_t recorded_ns; /* in a recording, the longest time of any thread */
};

/* Its sink fails to finish if it got samples, but neither two snapshots nor a recording. */
void stuck_init(struct stuck *stuck, const struct profile *profile);
/* Accepts a zeroed one. */
void stuck_deinit(struct stuck *stuck);
