/*
 * Gives samples a place in time, for reports that draw it. A snapshot lasts until the next one. Any
 * other sample without a duration lasts as long as its weight says, or else as long as is usual
 * between two samples of a thread.
 */
#pragma once

#include "samples/sample.h"

/* Times and durations beyond this, in the year 2116, count as unknown, so that sums cannot wrap. */
#define MAX_TIME_NS (INT64_MAX / 2)

/* Set the first two fields and zero the rest. */
struct sample_times {
	const struct profile *profile;
	/* Gets each sample, perhaps late. Its time_ns and duration_ns are both positive, or 0. */
	void (*placed)(struct sample_times *times, const struct sample *sample);
	VEC(struct sample) held;
	size_t snapshot_len; /* so many of the first are a snapshot that waits for the next */
	int64_t snapshot_ns, gap_ns;
};

void sample_times_add(struct sample_times *times, const struct sample *sample);
void sample_times_end_snapshot(struct sample_times *times, int64_t time_ns);
/* Passes on all that is held. */
void sample_times_finish(struct sample_times *times);
void sample_times_deinit(struct sample_times *times);

static inline bool is_known_time(int64_t time_ns)
{
	return time_ns > 0 && time_ns <= MAX_TIME_NS;
}
