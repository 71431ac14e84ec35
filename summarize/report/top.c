/* `-f top`: for each frame, the weight of the stacks that it is innermost in, and anywhere in. */
#include "summarize/report/tally_report.h"

struct entry {
	const char *label; /* NULL for a string that is no label */
	string_id id;
	uint64_t self, total;
	const struct tally_row *last_row; /* a recursive function counts once in a stack */
};

struct entries {
	VEC(struct entry) list;
};

static void count_row(struct entries *by_label, const struct profile *profile,
		      const struct tally_row *row)
{
	for (size_t i = 0; i < row->labels.len; i++) {
		struct entry *entry = VEC_SLOT(&by_label->list, row->labels.items[i]);

		if (entry->last_row == row)
			continue;
		entry->last_row = row;
		entry->id = row->labels.items[i];
		entry->label = profile_text(profile, entry->id);
		entry->total = saturating_sum(entry->total, row->weight);
		entry->self = saturating_sum(entry->self, i == 0 ? row->weight : 0);
	}
}

static int compare_entries(const void *a, const void *b)
{
	const struct entry *one = a, *other = b;

	if (one->self != other->self)
		return COMPARE(other->self, one->self);
	if (one->total != other->total)
		return COMPARE(other->total, one->total);
	return strcmp(one->label, other->label);
}

static void write_top(struct tally *tally, struct output *out)
{
	const struct profile *profile = tally->labeler.profile;
	struct entries entries = { 0 };
	size_t kept = 0;

	VEC_FOR_EACH (row, &tally->rows)
		count_row(&entries, profile, row);
	VEC_FOR_EACH (entry, &entries.list)
		if (entry->label)
			entries.list.items[kept++] = *entry;
	entries.list.len = kept;
	VEC_SORT(&entries.list, compare_entries);
	add_weight_headings(&out->buf, tally, "self");
	add_weight_headings(&out->buf, tally, "total");
	add_frame_heading(&out->buf, tally);
	VEC_FOR_EACH (entry, &entries.list) {
		add_weight_columns(&out->buf, tally, entry->self);
		add_weight_columns(&out->buf, tally, entry->total);
		buf_add_char(&out->buf, ' ');
		buf_add_printable(&out->buf, profile_string(profile, entry->id));
		buf_add_char(&out->buf, '\n');
		output_drain(out);
	}
	VEC_FREE(&entries.list);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	return tally_report_create(profile, options, out, write_top);
}

const struct report_format top_format = {
	.name = "top",
	.default_style = FRAMES_FUNCTION,
	.create = create,
};
