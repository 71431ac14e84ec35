/*
 * Remembers what threads were doing, from samples and from switches, until it is known which spans
 * were the slowest. Neither comes in the order of the spans. A zeroed one is empty.
 */
#pragma once

#include "base/time_queue.h"
#include "samples/sample.h"

/* A stretch of time that a thread spent in one stack, or on a CPU. */
struct thread_interval {
	int64_t start_ns, duration_ns;
	int32_t tid;
	uint32_t stack_plus_one; /* 0 for time on a CPU */
};

struct thread_history {
	/* Until the first span, which in most inputs never comes, only the latest are kept. */
	VEC(struct thread_interval) latest;
	size_t oldest;
	bool keeps_all;
	struct time_queue queue;
};

void thread_history_deinit(struct thread_history *p);
void thread_history_add_sample(struct thread_history *p, const struct profile *profile,
			       const struct sample *sample);
void thread_history_add_on_cpu(struct thread_history *p, const struct profile *profile,
			       const struct event *event);
void thread_history_keep_all(struct thread_history *p);
/* Empties it. `visit` gets a struct thread_interval. */
int thread_history_drain(struct thread_history *p,
			 void (*visit)(void *context, const void *interval), void *context,
			 struct error *err);
