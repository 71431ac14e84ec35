/* The CPUs that perf events are opened on. */
#pragma once

#include "base/map.h"

/* A zeroed one has seen none. */
struct online_cpus {
	struct map seen;
	size_t possible_count;
};

void online_cpus_deinit(struct online_cpus *cpus);
/*
 * Calls `take` for each CPU that is online and has not been seen before. Ends at the first call
 * that does not return 0, with its result. It costs nothing once all possible CPUs have been seen.
 */
int online_cpus_take_new(struct online_cpus *cpus, int (*take)(void *context, int cpu),
			 void *context);
