/*
 * For how long an input watched its target, or in how many snapshots. That turns a weight into a
 * mean number of threads. It must see the samples that filters take away, since a time in which
 * all threads were idle counts too.
 */
#pragma once

#include "base/buf.h"
#include "summarize/time_range.h"

struct extent {
	struct sink sink;
	const struct profile *profile;
	struct time_window window;
	int64_t period_ns;
	int64_t earlier_ns, from_ns, to_ns; /* of the runs that have ended, and the present one */
	uint64_t snapshots;
	bool is_in_snapshot, has_moments, has_several_periods;
};

/* Borrows both. Only what lies in `times` counts. */
void extent_init(struct extent *extent, const struct profile *profile,
		 const struct time_range *times);
/* 0 unless the input is a recording. */
int64_t extent_recorded_ns(const struct extent *extent);
/* The mean number of threads that a weight stands for. 0 if that cannot be told. */
double extent_threads(const struct extent *extent, uint64_t weight);
/* Adds "13 s" or "2 snapshots". */
void extent_describe(const struct extent *extent, struct buf *text);
