/* Divides the counted threads among the lines of `-f brief`. */
#pragma once

#include "summarize/brief/thread_counts.h"

/* The threads that one line counts. */
struct count_group {
	VEC(const struct counted_thread *) threads; /* oldest first */
	uint64_t weight;
	uint64_t key;
};

struct count_groups {
	VEC(struct count_group) list; /* heaviest first */
};

/* For qsort(): the thread that has slept longest comes first. */
int counted_thread_compare_ages(const void *a, const void *b);
/* Returns the thread's category in the high half, and its row (rollup_choose()) in the low one. */
uint64_t counted_thread_row(const struct thread_counts *counts,
			    const struct counted_thread *thread);

/* A group's key is its counted_thread_row(), its query, or its kernel frames. All keep the order of
 * the threads. */
struct count_groups count_groups_by_row(const struct thread_counts *counts,
					const struct count_group *whole);
struct count_groups count_groups_by_query(const struct count_group *whole);
struct count_groups count_groups_by_kernel_frames(const struct count_group *whole);
void count_groups_deinit(struct count_groups *groups);
