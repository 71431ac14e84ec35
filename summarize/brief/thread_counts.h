/*
 * Collects the samples for `-f brief`. Each is put into a category, such as busy or waiting, and
 * its stack is folded to the frames that tell something. Samples of one thread that then look alike
 * are added up.
 */
#pragma once

#include "samples/label.h"
#include "samples/sample.h"
#include "summarize/brief/folded_stack.h"
#include "summarize/brief/rollup.h"
#include "summarize/rules/rules.h"

enum thread_category {
	CATEGORY_BUSY,
	CATEGORY_DISK,
	CATEGORY_WAITING,
	CATEGORY_STOPPED,
	CATEGORY_UNREAD,
	CATEGORY_IDLE_IN_TRANSACTION,
	CATEGORY_IDLE_CONNECTION,
	CATEGORY_IDLE_BACKGROUND,
	CATEGORY_COUNT,
};

#define FIRST_IDLE_CATEGORY CATEGORY_IDLE_IN_TRANSACTION

/* The samples of one thread that have the same category, folded stack and statement. */
struct counted_thread {
	struct count_key {
		uint64_t connection_id;
		uint32_t category;
		uint32_t path; /* a node in paths[category] */
		thread_id thread;
		string_id query;
		string_id syscall, kernel_frames; /* of a thread that is not idle */
	} key;
	stack_id example; /* the whole stack of the latest sample */
	uint64_t weight, runnable_weight;
	/* When it was last seen */
	uint32_t cpu_plus_one;
	int64_t asleep_ns;
	uint64_t last_snapshot;
};

/* The caller sets `labeler`, `rules` and `columns`, and zeroes the rest. */
struct thread_counts {
	struct labeler labeler;
	struct rules *rules;
	size_t columns; /* frames that cannot fit into so many do not tell two waits apart */

	/*
	 * Folded stacks, as paths of labels. Waits begin at the innermost frame. Busy threads are
	 * all over the place inside a few callers, so their paths begin at the outermost one.
	 */
	struct rollup paths[FIRST_IDLE_CATEGORY];
	VEC(struct counted_thread) threads;
	uint64_t snapshots; /* that had a sample */
	bool in_snapshot;

	struct interner keys;
	struct map path_by_stack, kernel_frames_by_stack;
	struct folded_stack folded;
};

void thread_counts_deinit(struct thread_counts *counts);
void thread_counts_add(struct thread_counts *counts, const struct sample *sample);
void thread_counts_end_snapshot(struct thread_counts *counts);
