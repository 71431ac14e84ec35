#include "summarize/tally.h"

void tally_init(struct tally *tally, struct profile *profile, enum frame_style style,
		bool keeps_tids)
{
	*tally = (struct tally){ .labeler = { .profile = profile, .style = style },
				 .keeps_tids = keeps_tids };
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

static int compare_from_outermost(const void *a, const void *b, void *context)
{
	const struct tally *tally = context;
	const struct profile *profile = tally->labeler.profile;
	struct labels one = tally->rows.items[*(const uint32_t *)a].labels;
	struct labels other = tally->rows.items[*(const uint32_t *)b].labels;

	for (; one.len && other.len; one.len--, other.len--) {
		string_id label = one.items[one.len - 1], other_label = other.items[other.len - 1];

		if (label != other_label)
			return strcmp(profile_text(profile, label),
				      profile_text(profile, other_label));
	}
	return COMPARE(one.len, other.len);
}

static int compare_weights(const void *a, const void *b, void *context)
{
	const struct tally_row *rows = ((const struct tally *)context)->rows.items;
	int order = COMPARE(rows[*(const uint32_t *)b].weight, rows[*(const uint32_t *)a].weight);

	return order ? order : compare_from_outermost(a, b, context);
}

uint32_t *tally_sorted_indexes(struct tally *tally, enum tally_order order)
{
	uint32_t *indexes = must_alloc(tally->rows.len + 1, sizeof(*indexes));

	for (uint32_t i = 0; i < tally->rows.len; i++)
		indexes[i] = i;
	qsort_r(indexes, tally->rows.len, sizeof(*indexes),
		order == TALLY_BY_WEIGHT ? compare_weights : compare_from_outermost, tally);
	return indexes;
}

static int compare_tids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

void tally_sort_tids(struct tally_row *row)
{
	VEC_SORT(&row->tids, compare_tids);
}
