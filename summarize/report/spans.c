/* `-f spans`: how long each kind of span took, the slowest ones, and what else happened. */
#include "summarize/report/spans.h"

#include <inttypes.h>

#include "summarize/sample_times.h"
#include "summarize/spans/slowest.h"
#include "summarize/spans/tasks.h"
#include "summarize/spans/topics.h"
#include "summarize/tally.h"

struct span_row {
	string_id name;
	struct durations durations;
	struct slowest slowest;
	uint64_t unwound, began_earlier, unfinished;
};

/* Of instants, counters, flows or losses. */
struct count_row {
	enum event_kind kind;
	string_id name;
	uint64_t count;
	int64_t least, greatest;
};

struct spans {
	struct report report;
	struct sink sink;
	struct output *out;
	struct labeler labeler;
	ROWS(struct span_row) spans;
	ROWS(struct count_row) counts;
	struct tasks tasks;
	struct topics topics;
	struct thread_history history;
	int64_t zero_ns;
	bool has_content;
};

static void add(struct sink *sink, const struct sample *sample)
{
	struct spans *s = CONTAINER_OF(sink, struct spans, sink);

	thread_history_add_sample(&s->history, s->labeler.profile, sample);
}

static void add_span(struct spans *s, const struct event *span)
{
	struct span_row *row = ROW(&s->spans, span->name);
	uint64_t count = MAX(span->count, 1);

	row->name = span->name;
	durations_add(&row->durations, span->duration_ns, count);
	row->unwound += span->flags & EVENT_UNWOUND ? count : 0;
	row->began_earlier += span->flags & EVENT_OPEN_START ? count : 0;
	row->unfinished += span->flags & EVENT_OPEN_END ? count : 0;
	if (count == 1)
		slowest_add(&row->slowest, span, s->spans.all.len);
	if (!s->history.keeps_all)
		thread_history_keep_all(&s->history);
}

static void add_count(struct spans *s, const struct event *event, uint64_t count)
{
	struct count_row *row = ROW(&s->counts, (uint64_t)event->kind << 32 | event->name);

	if (!row->count)
		*row = (struct count_row){ .kind = event->kind,
					   .name = event->name,
					   .count = 0,
					   .least = event->value,
					   .greatest = event->value };
	row->count = saturating_sum(row->count, count);
	row->least = MIN(row->least, event->value);
	row->greatest = MAX(row->greatest, event->value);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct spans *s = CONTAINER_OF(sink, struct spans, sink);
	const struct profile *profile = s->labeler.profile;
	enum event_kind kind = event->kind;

	if (kind == EVENT_LOSS && event->value > 0)
		add_count(s, event, event->value);
	if (kind == EVENT_ON_CPU)
		thread_history_add_on_cpu(&s->history, profile, event);
	if (kind != EVENT_SPAN && kind != EVENT_INSTANT && kind != EVENT_COUNTER &&
	    kind != EVENT_FLOW)
		return;
	s->has_content = true;
	if (is_known_time(event->at.time_ns) && (!s->zero_ns || event->at.time_ns < s->zero_ns))
		s->zero_ns = event->at.time_ns;
	if (kind == EVENT_SPAN)
		add_span(s, event);
	if ((kind == EVENT_SPAN || kind == EVENT_FLOW) &&
	    has_category(profile, event, CATEGORY_TASK))
		tasks_add(&s->tasks, event);
	else if (kind == EVENT_FLOW && has_category(profile, event, CATEGORY_MESSAGE))
		topics_add_hop(&s->topics, event);
	else if (kind == EVENT_COUNTER && has_category(profile, event, CATEGORY_QUEUE))
		topics_add_depth(&s->topics, event);
	else if (kind != EVENT_SPAN)
		add_count(s, event, MAX(event->count, 1));
}

static int compare_span_rows(const void *a, const void *b)
{
	const struct span_row *one = a, *other = b;

	return one->durations.total_ns != other->durations.total_ns
		       ? COMPARE(other->durations.total_ns, one->durations.total_ns)
		       : COMPARE(one->name, other->name);
}

static void add_remark(struct buf *text, uint64_t count, const char *what)
{
	if (count)
		buf_format(text, " [%" PRIu64 " %s]", count, what);
}

static void write_table(struct spans *s)
{
	struct buf *text = &s->out->buf;

	buf_add_text(text, "   count     total  ");
	add_percentile_headings(text);
	buf_add_text(text, "span\n");
	VEC_FOR_EACH (row, &s->spans.all) {
		buf_format(text, "%8" PRIu64 "  ", row->durations.count);
		add_duration(text, DURATION_WIDTH, row->durations.total_ns);
		buf_add_text(text, "  ");
		add_percentiles(text, &row->durations);
		add_name(text, s->labeler.profile, row->name);
		add_remark(text, row->unwound, "unwound");
		add_remark(text, row->began_earlier, "began earlier");
		add_remark(text, row->unfinished, "unfinished");
		buf_add_char(text, '\n');
		output_drain(s->out);
	}
}

static int write_spans(struct spans *s, struct error *err)
{
	struct instance_list list = { .labeler = &s->labeler,
				      .name_count = s->spans.all.len,
				      .zero_ns = s->zero_ns };
	struct buf *text = &s->out->buf;

	VEC_SORT(&s->spans.all, compare_span_rows);
	write_table(s);
	VEC_FOR_EACH (row, &s->spans.all) {
		buf_add_char(text, '\n');
		add_name(text, s->labeler.profile, row->name);
		buf_add_text(text, ":\n");
		durations_write_histogram(&row->durations, text);
		instance_list_add(&list, &row->slowest);
		output_drain(s->out);
	}
	return instance_list_write(&list, &s->history, text, err);
}

static int compare_count_rows(const void *a, const void *b)
{
	const struct count_row *one = a, *other = b;

	if (one->kind != other->kind)
		return COMPARE(one->kind, other->kind);
	return one->count != other->count ? COMPARE(other->count, one->count)
					  : COMPARE(one->name, other->name);
}

static void write_counts(struct spans *s)
{
	static const char *const headings[] = {
		[EVENT_INSTANT] = "   count  instant\n",
		[EVENT_COUNTER] = " changes       min       max  counter\n",
		[EVENT_FLOW] = "   count  flow\n",
		[EVENT_LOSS] = "   count  lost or left out\n",
	};
	struct buf *text = &s->out->buf;
	enum event_kind kind = EVENT_SPAN;

	VEC_SORT(&s->counts.all, compare_count_rows);
	VEC_FOR_EACH (row, &s->counts.all) {
		if (row->kind != kind)
			buf_format(text, "%s%s", kind != EVENT_SPAN || s->spans.all.len ? "\n" : "",
				   headings[row->kind]);
		kind = row->kind;
		buf_format(text, "%8" PRIu64 "  ", row->count);
		if (kind == EVENT_COUNTER)
			buf_format(text, "%8" PRId64 "  %8" PRId64 "  ", row->least, row->greatest);
		add_name(text, s->labeler.profile, row->name);
		buf_add_char(text, '\n');
		output_drain(s->out);
	}
}

static int finish(struct report *report, struct error *err)
{
	struct spans *s = CONTAINER_OF(report, struct spans, report);

	if (!s->has_content)
		return error_set(err, ENODATA, "there is no span and no other event to report");

	int rc = s->spans.all.len ? write_spans(s, err) : 0;

	if (rc == 0)
		rc = tasks_write(&s->tasks, s->labeler.profile, s->out, err);
	write_counts(s);
	topics_write(&s->topics, s->labeler.profile, s->out);
	return rc;
}

bool spans_report_has_content(struct report *report)
{
	return CONTAINER_OF(report, struct spans, report)->has_content;
}

static void destroy(struct report *report)
{
	struct spans *s = CONTAINER_OF(report, struct spans, report);

	VEC_FOR_EACH (row, &s->spans.all) {
		durations_deinit(&row->durations);
		slowest_deinit(&row->slowest);
	}
	ROWS_FREE(&s->spans);
	ROWS_FREE(&s->counts);
	tasks_deinit(&s->tasks);
	topics_deinit(&s->topics);
	thread_history_deinit(&s->history);
	labeler_deinit(&s->labeler);
	free(s);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	struct spans *s = must_alloc(1, sizeof(*s));

	*s = (struct spans){
		.report = { .sink = &s->sink, .finish = finish, .destroy = destroy },
		.sink = { .add = add, .add_event = add_event },
		.out = out,
		.labeler = { .profile = profile, .style = options->style },
	};
	return &s->report;
}

const struct report_format spans_format = {
	.name = "spans",
	.default_style = FRAMES_LINE,
	.needs_thread_details = true,
	.shows_spans = true,
	.create = create,
};
