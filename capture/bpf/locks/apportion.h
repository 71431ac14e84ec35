/* Divides the totals of a lock's waits that have no stack among its waits that have one. */
#pragma once

#include "base/vec.h"
#include "samples/sample.h"

struct sampled_wait {
	struct event event;
	int64_t unsampled_ns; /* the time of other waits that it represents */
};

/* A zeroed one is empty. */
struct apportioner {
	VEC(struct sampled_wait) samples;
	bool is_used; /* used samples are dropped when a new one comes */
	size_t next;
	double scale, credit_ns;
};

void apportioner_deinit(struct apportioner *a);
void apportioner_add_sample(struct apportioner *a, const struct sampled_wait *sample);

/* There must be a sample. `total_ns` is that of all the sums that will follow, shortest first. */
void apportioner_begin(struct apportioner *a, int64_t total_ns);
/*
 * Cuts the next part off `sum`, with a sample's lock, threads and stacks. The parts' counts and
 * durations add up exactly. False once nothing is left.
 */
bool apportioner_take(struct apportioner *a, struct event *sum, struct event *part);
