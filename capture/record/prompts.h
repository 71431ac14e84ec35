/*
 * A thread's first sample comes after a whole period on one CPU. Among hundreds of threads that
 * compete for the CPUs that can take minutes, so one that has none is sampled as soon as it runs.
 */
#pragma once

#include "capture/record/roster.h"

struct prompt {
	pid_t tid;
	int fd;
	uint32_t cpu_plus_one;
	int64_t since_ns;
};

/* A zeroed one is empty. */
struct prompts {
	VEC(struct prompt) open;
};

void prompts_deinit(struct prompts *prompts);
/* For a thread that runs or waits for a CPU. Only a few are open at once, to spare the rings. */
void prompts_offer(struct prompts *prompts, struct perf_stream *stream, struct member *member,
		   int64_t now_ns);
/* Closes those that were answered, or hardly will be. */
void prompts_retire(struct prompts *prompts, struct roster *roster, int64_t now_ns);
