/*
 * A thread's first sample comes after a whole period on one CPU. Among hundreds of threads that
 * compete for the CPUs that can take minutes, so one that has none is sampled as soon as it runs.
 */
#pragma once

#include "capture/record/thread_table.h"

struct first_sample_event {
	pid_t tid;
	int fd;
	uint32_t cpu_plus_one;
	int64_t since_ns;
};

/* A zeroed one is empty. */
struct first_samples {
	VEC(struct first_sample_event) open;
};

void first_samples_deinit(struct first_samples *first_samples);
/* For a thread that runs or waits for a CPU. Only a few are open at once, to spare the rings. */
void first_samples_request(struct first_samples *first_samples, struct news_stream *stream,
			   struct recorded_thread *thread, int64_t now_ns);
/* Closes the events that have given their sample, or are no longer likely to. */
void first_samples_retire(struct first_samples *first_samples, struct thread_table *table,
			  int64_t now_ns);
