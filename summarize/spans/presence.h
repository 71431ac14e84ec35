/*
 * Remembers what threads were doing, from samples and from switches, until it is known which spans
 * were the slowest. Neither comes in the order of the spans. A zeroed one is empty.
 */
#pragma once

#include "base/time_queue.h"
#include "samples/sample.h"

struct stay {
	int64_t start_ns, duration_ns;
	int32_t tid;
	uint32_t stack_plus_one; /* 0 for time on a CPU */
};

struct presence {
	/* Until the first span, which in most inputs never comes, only the latest are kept. */
	VEC(struct stay) latest;
	size_t oldest;
	bool keeps_all;
	struct time_queue queue;
};

void presence_deinit(struct presence *p);
void presence_add_sample(struct presence *p, const struct profile *profile,
			 const struct sample *sample);
void presence_add_on_cpu(struct presence *p, const struct profile *profile,
			 const struct event *event);
void presence_keep_all(struct presence *p);
/* Empties it. `visit` gets a struct stay. */
int presence_drain(struct presence *p, void (*visit)(void *context, const void *stay),
		   void *context, struct error *err);
