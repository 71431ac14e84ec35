#include "summarize/spans/topics.h"

#include <inttypes.h>

void topics_deinit(struct topics *topics)
{
	VEC_FOR_EACH (row, &topics->rows.all)
		durations_deinit(&row->latencies);
	ROWS_FREE(&topics->rows);
}

static struct topic_row *row_of(struct topics *topics, string_id name)
{
	struct topic_row *row = ROW(&topics->rows, name);

	row->name = name;
	return row;
}

void topics_add_hop(struct topics *topics, const struct event *flow)
{
	struct topic_row *row = row_of(topics, flow->name);

	if (flow->flags & EVENT_DROPPED)
		row->lost++;
	else if (flow->flags & EVENT_LAST_HOP)
		durations_add(&row->latencies, flow->value, 1);
}

void topics_add_depth(struct topics *topics, const struct event *counter)
{
	bool has_topic = counter->field_count && counter->fields[0].type == FIELD_TEXT;
	struct topic_row *row =
		row_of(topics, has_topic ? counter->fields[0].value : counter->name);

	row->greatest_depth = MAX(row->greatest_depth, counter->value);
}

static int compare_names(const void *a, const void *b, void *profile)
{
	return strcmp(profile_text(profile, ((const struct topic_row *)a)->name),
		      profile_text(profile, ((const struct topic_row *)b)->name));
}

void topics_write(struct topics *topics, const struct profile *profile, struct output *out)
{
	struct buf *text = &out->buf;

	if (!topics->rows.all.len)
		return;
	qsort_r(topics->rows.all.items, topics->rows.all.len, sizeof(struct topic_row),
		compare_names, (void *)profile);
	buf_add_text(text, "\nFrom publish to callback:\nmessages  ");
	add_percentile_headings(text);
	buf_add_text(text, "max depth      lost  topic\n");
	VEC_FOR_EACH (row, &topics->rows.all) {
		buf_format(text, "%8" PRIu64 "  ", row->latencies.count);
		add_percentiles(text, &row->latencies);
		buf_format(text, "%9" PRId64 "  %8" PRIu64 "  ", row->greatest_depth, row->lost);
		add_name(text, profile, row->name);
		buf_add_char(text, '\n');
		output_drain(out);
	}
}
