#include "summarize/tally.h"

void tally_init(struct tally *tally, struct profile *profile, enum frame_style style,
		bool keeps_tids)
{
	*tally = (struct tally){ .labeler = { profile, style }, .keeps_tids = keeps_tids };
}

void tally_deinit(struct tally *tally)
{
	VEC_FOR_EACH (row, &tally->rows)
		VEC_FREE(&row->tids);
	VEC_FREE(&tally->rows);
	VEC_FREE(&tally->row_plus_one);
	interner_deinit(&tally->label_runs);
	map_deinit(&tally->seen_tids);
	labeler_deinit(&tally->labeler);
}

static uint32_t find_row(struct tally *tally, stack_id stack)
{
	struct labels labels = stack_labels(&tally->labeler, stack);
	uint32_t index =
		intern(&tally->label_runs, labels.items, labels.len * sizeof(*labels.items));

	if (index == tally->rows.len) {
		labels.items = (const void *)interned(&tally->label_runs, index).ptr;
		VEC_PUSH(&tally->rows, { .labels = labels, .example = stack });
	}
	return index;
}

static uint64_t saturating_sum(uint64_t a, uint64_t b)
{
	return a + b < a ? UINT64_MAX : a + b;
}

uint32_t tally_add(struct tally *tally, const struct sample *sample)
{
	uint32_t *row_plus_one = VEC_SLOT(&tally->row_plus_one, sample->stack);

	if (!*row_plus_one)
		*row_plus_one = find_row(tally, sample->stack) + 1;

	struct tally_row *row = &tally->rows.items[*row_plus_one - 1];
	pid_t tid =
		tally->keeps_tids ? profile_thread(tally->labeler.profile, sample->thread)->tid : 0;

	row->weight = saturating_sum(row->weight, sample->weight);
	tally->total_weight = saturating_sum(tally->total_weight, sample->weight);
	if (tid && !(*map_slot(&tally->seen_tids, (uint64_t)*row_plus_one << 32 | (uint32_t)tid))++)
		VEC_PUSH(&row->tids, tid);
	return *row_plus_one - 1;
}
