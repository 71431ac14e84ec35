/* The distribution of any number of durations, in bounded memory. A zeroed one is empty. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

/* Durations that differ by under 1%, and are in one row of the histogram. */
struct duration_bucket {
	int64_t longest_ns;
	uint64_t count;
};

struct durations {
	uint64_t count, total_ns;
	VEC(struct duration_bucket) buckets; /* ascending */
};

void durations_deinit(struct durations *d);
/* Adds `count` like durations, which together took `total_ns`. */
void durations_add(struct durations *d, int64_t total_ns, uint64_t count);
/* A duration that occurred, under 1% above the true percentile. 100 gives the exact maximum. */
int64_t durations_percentile(const struct durations *d, unsigned percent);
void durations_write_histogram(const struct durations *d, struct buf *out);

#define DURATION_WIDTH 8

/* Three digits and a unit, such as "1.25 ms", padded on the left to `width`. */
void add_duration(struct buf *out, int width, uint64_t ns);
/* The columns p50, p99 and max, each followed by two blanks; or their headings. */
void add_percentiles(struct buf *out, const struct durations *d);
void add_percentile_headings(struct buf *out);
