/* Adds up the weights of stacks that look the same in a frame style. */
#pragma once

#include <sys/types.h>

#include "base/map.h"
#include "samples/label.h"
#include "samples/sample.h"

struct tally_row {
	struct labels labels; /* as stack_labels() gives them; they last as long as the tally */
	stack_id example;     /* the first stack that looked so */
	uint64_t weight;
	VEC(pid_t) tids; /* if kept: each once, in order of arrival */
};

struct tally {
	struct labeler labeler;
	bool keeps_tids;
	VEC(struct tally_row) rows; /* in order of arrival */
	uint64_t total_weight;

	struct interner label_runs;
	VEC(uint32_t) row_plus_one; /* by stack */
	struct map seen_tids;
};

void tally_init(struct tally *tally, struct profile *profile, enum frame_style style,
		bool keeps_tids);
void tally_deinit(struct tally *tally);
/* Returns the index of the sample's row. */
uint32_t tally_add(struct tally *tally, const struct sample *sample);
void tally_sort_tids(struct tally_row *row);

/* Labels are compared from the outermost on. They also break the ties of weights. */
enum tally_order { TALLY_BY_LABELS, TALLY_BY_WEIGHT };

/* The index of every row, in an array that the caller frees. Weights descend. */
uint32_t *tally_sorted_indexes(struct tally *tally, enum tally_order order);

static inline uint64_t saturating_sum(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}
