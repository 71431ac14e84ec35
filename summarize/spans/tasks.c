#include "summarize/spans/tasks.h"

#include <inttypes.h>

#include "summarize/spans/durations.h"
#include "summarize/tally.h"

void tasks_deinit(struct tasks *tasks)
{
	ROWS_FREE(&tasks->rows);
}

void tasks_add(struct tasks *tasks, const struct event *event)
{
	struct task_row *row = ROW(&tasks->rows, event->id);
	uint64_t duration_ns = MAX(event->duration_ns, 0);

	row->name = event->name;
	if (event->field_count && event->fields[0].type == FIELD_TEXT)
		row->owner = event->fields[0].value;
	if (event->kind == EVENT_SPAN) {
		row->runs++;
		row->run_ns = saturating_sum(row->run_ns, duration_ns);
		return;
	}
	row->gap_ns = saturating_sum(row->gap_ns, duration_ns);
	row->longest_gap_ns = MAX(row->longest_gap_ns, duration_ns);
	row->migrations += event->at.cpu_plus_one != event->peer.cpu_plus_one;
}

static int compare_rows(const void *a, const void *b)
{
	const struct task_row *one = a, *other = b;

	if (one->run_ns != other->run_ns)
		return COMPARE(other->run_ns, one->run_ns);
	return one->owner != other->owner ? COMPARE(one->owner, other->owner)
					  : COMPARE(one->name, other->name);
}

void tasks_write(struct tasks *tasks, const struct profile *profile, struct output *out)
{
	struct buf *text = &out->buf;

	if (!tasks->rows.all.len)
		return;
	VEC_SORT(&tasks->rows.all, compare_rows);
	buf_add_text(text, "\n    runs  run time   in gaps   max gap  migrations  task\n");
	VEC_FOR_EACH (row, &tasks->rows.all) {
		buf_format(text, "%8" PRIu64, row->runs);
		add_duration(text, DURATION_WIDTH + 2, row->run_ns);
		add_duration(text, DURATION_WIDTH + 2, row->gap_ns);
		add_duration(text, DURATION_WIDTH + 2, row->longest_gap_ns);
		buf_format(text, "  %10" PRIu64 "  ", row->migrations);
		add_name(text, profile, row->name);
		if (row->owner)
			buf_add_text(text, " of ");
		add_name(text, profile, row->owner);
		buf_add_char(text, '\n');
		output_drain(out);
	}
}
