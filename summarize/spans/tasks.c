#include "summarize/spans/tasks.h"

#include <inttypes.h>

#include "summarize/spans/durations.h"
#include "summarize/tally.h"

#define MAX_RECENT (64 * KIB)

struct task_writer {
	const struct profile *profile;
	struct output *out;
	struct task_row sum;
	bool has_sum;
	struct time_queue ranked;
};

void tasks_deinit(struct tasks *tasks)
{
	ROWS_FREE(&tasks->recent);
	time_queue_deinit(&tasks->parts);
}

static void queue_row(struct time_queue *queue, int64_t rank, const struct task_row *row)
{
	/* Of equal ranks, the task that was named first comes first. */
	time_queue_add(queue, rank, -(int64_t)row->name,
		       (struct slice){ (const char *)row, sizeof(*row) });
}

static void queue_recent(struct tasks *tasks)
{
	VEC_FOR_EACH (row, &tasks->recent.all)
		queue_row(&tasks->parts, (int64_t)row->id, row);
	ROWS_FREE(&tasks->recent);
}

static void add_part(struct task_row *row, const struct task_row *part)
{
	row->id = part->id;
	row->name = part->name;
	row->owner = part->owner ? part->owner : row->owner;
	row->runs += part->runs;
	row->run_ns = saturating_sum(row->run_ns, part->run_ns);
	row->gap_ns = saturating_sum(row->gap_ns, part->gap_ns);
	row->longest_gap_ns = MAX(row->longest_gap_ns, part->longest_gap_ns);
	row->migrations += part->migrations;
}

void tasks_add(struct tasks *tasks, const struct event *event)
{
	struct task_row part = { .id = event->id, .name = event->name };

	if (event->field_count && event->fields[0].type == FIELD_TEXT)
		part.owner = event->fields[0].value;
	if (event->kind == EVENT_SPAN) {
		part.runs = 1;
		part.run_ns = MAX(event->duration_ns, 0);
	} else {
		part.gap_ns = part.longest_gap_ns = MAX(event->duration_ns, 0);
		part.migrations = event->at.cpu_plus_one != event->peer.cpu_plus_one;
	}
	if (tasks->recent.all.len == MAX_RECENT)
		queue_recent(tasks);
	add_part(ROW(&tasks->recent, event->id), &part);
}

static void rank_sum(struct task_writer *w)
{
	if (w->has_sum)
		queue_row(&w->ranked, -(int64_t)MIN(w->sum.run_ns, INT64_MAX), &w->sum);
	w->sum = (struct task_row){ 0 };
}

static void sum_part(void *context, const void *record)
{
	struct task_writer *w = context;
	const struct task_row *part = record;

	if (part->id != w->sum.id)
		rank_sum(w);
	add_part(&w->sum, part);
	w->has_sum = true;
}

static void write_row(void *context, const void *record)
{
	struct task_writer *w = context;
	const struct task_row *row = record;
	struct buf *text = &w->out->buf;

	buf_format(text, "%8" PRIu64, row->runs);
	add_duration(text, DURATION_WIDTH + 2, row->run_ns);
	add_duration(text, DURATION_WIDTH + 2, row->gap_ns);
	add_duration(text, DURATION_WIDTH + 2, row->longest_gap_ns);
	buf_format(text, "  %10" PRIu64 "  ", row->migrations);
	add_name(text, w->profile, row->name);
	if (row->owner)
		buf_add_text(text, " of ");
	add_name(text, w->profile, row->owner);
	buf_add_char(text, '\n');
	output_drain(w->out);
}

int tasks_write(struct tasks *tasks, const struct profile *profile, struct output *out,
		struct error *err)
{
	struct task_writer w = { .profile = profile, .out = out };

	queue_recent(tasks);

	int rc = time_queue_drain(&tasks->parts, sum_part, &w, err);

	rank_sum(&w);
	if (rc == 0 && w.has_sum) {
		buf_add_text(&out->buf,
			     "\n    runs  run time   in gaps   max gap  migrations  task\n");
		rc = time_queue_drain(&w.ranked, write_row, &w, err);
	}
	time_queue_deinit(&w.ranked);
	return rc;
}
