/* The flame graph page: the files in page/, and the data that page/profile.js describes. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/json.h"
#include "base/map.h"
#include "summarize/activity.h"
#include "summarize/brief/folded_stack.h"
#include "summarize/report/flame_runs.h"
#include "summarize/report/report.h"
#include "summarize/sample_times.h"

EMBED_FILE(page_html, "summarize/report/page/page.html")
EMBED_FILE(page_css, "summarize/report/page/page.css")
EMBED_FILE(display_js, "summarize/report/page/display.js")
EMBED_FILE(clock_js, "summarize/report/page/clock.js")
EMBED_FILE(runs_js, "summarize/report/page/runs.js")
EMBED_FILE(profile_js, "summarize/report/page/profile.js")
EMBED_FILE(tree_js, "summarize/report/page/tree.js")
EMBED_FILE(view_js, "summarize/report/page/view.js")
EMBED_FILE(details_js, "summarize/report/page/details.js")
EMBED_FILE(graph_js, "summarize/report/page/graph.js")
EMBED_FILE(time_canvas_js, "summarize/report/page/time_canvas.js")
EMBED_FILE(strip_js, "summarize/report/page/strip.js")
EMBED_FILE(chart_js, "summarize/report/page/chart.js")
EMBED_FILE(table_js, "summarize/report/page/table.js")
EMBED_FILE(page_js, "summarize/report/page/page.js")

/* Time is merged to keep the page, less its scripts, this small. Samples always get some room. */
#define MAX_PAGE_BYTES 9800000
#define MIN_RUNS_BYTES 2000000
/*
 * Statements with their literals may all differ. Once their texts fill the first room, one is named
 * only from its FREQUENT_WEIGHT-th sample on, and once they fill the second, no new one is.
 */
#define ANY_STATEMENTS_BYTES 1000000
#define FREQUENT_STATEMENTS_BYTES 3000000
#define FREQUENT_WEIGHT 20
#define OTHER_STATEMENTS "(other statements: too many to name)"

/* What a thread was doing, for the chart. The texts are indexes into the page's `labels`. */
struct activity_row {
	uint32_t statement;
	uint32_t waiter, syscall; /* the function that waits, and the call that it sleeps in */
	uint32_t state, kind;	  /* enum thread_state, enum activity */
};

/* The interners' ids are indexes into the page's arrays of the same names. */
struct flame {
	struct report report;
	struct sink sink;
	const struct report_options *options;
	struct output *out;
	struct sample_times times;
	struct labeler labeler;
	struct interner strings;    /* string_id */
	struct interner sites;	    /* name, file, line */
	struct interner threads;    /* thread_id */
	struct interner labels;	    /* string_id */
	struct interner activities; /* struct activity_row */
	struct map namesake_plus_one_by_name;
	struct map node_by_parent_and_site;
	VEC(uint64_t) nodes; /* the keys of that map, from node 1 on */
	VEC(uint32_t) node_by_stack, site_plus_one_by_frame, waiter_plus_one_by_stack;
	VEC(uint64_t) unnamed_weight_by_statement;
	size_t statements_bytes;
	struct folded_stack folded;
	struct flame_runs runs;
	uint64_t snapshots; /* that had a sample; those taken at one time count once */
	int64_t snapshot_ns;
	bool in_snapshot, is_comparison;
	uint64_t lost;
	const char *before_name, *after_name;
};

static uint32_t string_index(struct flame *f, string_id id)
{
	return intern(&f->strings, &id, sizeof(id));
}

static uint32_t add_site(struct flame *f, string_id name, string_id file, uint32_t line)
{
	uint32_t site[] = { string_index(f, name), string_index(f, file), line };

	return intern(&f->sites, site, sizeof(site));
}

static uint32_t site_of_frame(struct flame *f, frame_id id)
{
	uint32_t *site_plus_one = VEC_SLOT(&f->site_plus_one_by_frame, id);

	if (!*site_plus_one) {
		const struct frame *frame = profile_frame(f->labeler.profile, id);
		string_id module = profile_module(f->labeler.profile, frame->module)->path;

		*site_plus_one = 1 + add_site(f, frame_label(&f->labeler, id),
					      frame->file ? frame->file : module,
					      frame->file ? frame->line : 0);
	}
	return *site_plus_one - 1;
}

static uint32_t child_node(struct flame *f, uint32_t parent, uint32_t site)
{
	uint64_t key = (uint64_t)parent << 32 | site;
	uint64_t *node = map_slot(&f->node_by_parent_and_site, key);

	if (!*node) {
		VEC_PUSH(&f->nodes, key);
		*node = f->nodes.len;
	}
	return *node;
}

static uint32_t node_of_stack(struct flame *f, stack_id id)
{
	uint32_t *node = VEC_SLOT(&f->node_by_stack, id);

	if (*node)
		return *node;

	struct stack stack = profile_stack(f->labeler.profile, id);
	string_id mark = stack_end_label(&f->labeler, &stack);
	size_t left = stack.depth;

	if (left &&
	    (profile_frame(f->labeler.profile, stack.frames[left - 1])->flags & FRAME_GROUP))
		*node = child_node(f, *node, site_of_frame(f, stack.frames[--left]));
	if (mark)
		*node = child_node(f, *node, add_site(f, mark, 0, 0));
	while (left)
		*node = child_node(f, *node, site_of_frame(f, stack.frames[--left]));
	return *node;
}

static uint32_t label_index(struct flame *f, string_id id)
{
	return intern(&f->labels, &id, sizeof(id));
}

static uint32_t statement_index(struct flame *f, const struct sample *sample)
{
	uint32_t index = interner_find(&f->labels, &sample->query, sizeof(sample->query));

	if (index != NOT_INTERNED)
		return index;
	if (sample->query && f->statements_bytes > ANY_STATEMENTS_BYTES) {
		uint64_t *weight = VEC_SLOT(&f->unnamed_weight_by_statement, sample->query);

		*weight += sample->weight;
		if (*weight < FREQUENT_WEIGHT || f->statements_bytes > FREQUENT_STATEMENTS_BYTES)
			return label_index(f,
					   profile_add_text(f->labeler.profile, OTHER_STATEMENTS));
	}
	f->statements_bytes += profile_string(f->labeler.profile, sample->query).len;
	return label_index(f, sample->query);
}

/* The innermost function that is more than a wrapper of the wait. */
static string_id waiter_of(struct flame *f, stack_id stack)
{
	uint32_t *plus_one = VEC_SLOT(&f->waiter_plus_one_by_stack, stack);

	if (!*plus_one) {
		fold_stack(&f->labeler, f->options->rules, stack, &f->folded);
		*plus_one = 1 + (f->folded.labels.len ? f->folded.labels.items[0] : 0);
	}
	return *plus_one - 1;
}

static uint32_t activity_of(struct flame *f, const struct sample *sample, enum thread_state state)
{
	enum activity kind = sample_activity(f->labeler.profile, f->options->rules, sample);
	bool is_active = kind != ACTIVITY_IDLE;
	bool waits = is_active && kind != ACTIVITY_CPU && kind != ACTIVITY_QUEUED;
	struct activity_row activity = { .state = state, .kind = kind };

	activity.statement = is_active ? statement_index(f, sample) : label_index(f, 0);
	activity.waiter = label_index(f, waits ? waiter_of(f, sample->stack) : 0);
	activity.syscall = label_index(f, waits ? sample->syscall : 0);
	return intern(&f->activities, &activity, sizeof(activity));
}

static void add_placed(struct sample_times *times, const struct sample *sample)
{
	struct flame *f = CONTAINER_OF(times, struct flame, times);
	struct run run = {
		.time_ns = f->is_comparison ? 0 : sample->time_ns,
		.duration_ns = f->is_comparison ? 0 : sample->duration_ns,
		.weight = sample->weight,
		.node = node_of_stack(f, sample->stack),
		.thread = intern(&f->threads, &sample->thread, sizeof(sample->thread)),
		.state = sample->state <= STATE_RUNNABLE ? sample->state : STATE_UNKNOWN,
		.is_after = f->after_name,
	};
	string_id name = profile_thread(f->labeler.profile, sample->thread)->name;
	uint64_t *namesake_plus_one = map_slot(&f->namesake_plus_one_by_name, name);

	if (!*namesake_plus_one)
		*namesake_plus_one = run.thread + 1;
	run.namesake = *namesake_plus_one - 1;
	run.activity = activity_of(f, sample, run.state);
	flame_runs_add(&f->runs, &run);
}

static void add_member(struct buf *out, const char *key, struct slice text)
{
	buf_format(out, "\"%s\":", key);
	json_add_string(out, text);
	buf_add_char(out, ',');
}

static void write_origin(struct flame *f)
{
	const struct profile *profile = f->labeler.profile;
	const struct origin *origin = &profile->origin;
	struct buf *out = &f->out->buf;

	add_member(out, "command", profile_string(profile, origin->command));
	add_member(out, "host", profile_string(profile, origin->host));
	add_member(out, "input", slice_of(f->options->input_name ? f->options->input_name : ""));
	buf_format(out, "\"moreInputs\":%zu,\"snapshots\":%" PRIu64 ",", f->options->more_inputs,
		   f->in_snapshot ? 0 : f->snapshots);
	add_member(out, "before", slice_of(f->before_name ? f->before_name : ""));
	add_member(out, "after", slice_of(f->after_name ? f->after_name : ""));
	buf_format(out,
		   "\"microseconds\":%s,\"periodNs\":%" PRId64 ",\"startMs\":%" PRId64
		   ",\"lost\":%" PRIu64,
		   origin->unit == UNIT_MICROSECONDS ? "true" : "false",
		   f->after_name ? 0 : origin->period_ns,
		   origin->time_base == TIME_EPOCH ? f->runs.start_ns / NS_PER_MS : 0, f->lost);
}

static void write_texts(struct flame *f, const char *key, const struct interner *ids)
{
	struct buf *out = &f->out->buf;

	buf_format(out, ",\n\"%s\":[", key);
	for (uint32_t i = 0; i < interner_count(ids); i++) {
		const string_id *id = (const void *)interned(ids, i).ptr;

		buf_add_text(out, i ? "," : "");
		json_add_string(out, profile_string(f->labeler.profile, *id));
	}
	buf_add_char(out, ']');
}

static void write_threads_and_activities(struct flame *f)
{
	struct buf *out = &f->out->buf;

	buf_add_text(out, ",\n\"threads\":[");
	for (uint32_t i = 0; i < interner_count(&f->threads); i++) {
		const thread_id *id = (const void *)interned(&f->threads, i).ptr;
		const struct thread *thread = profile_thread(f->labeler.profile, *id);

		buf_format(out, "%s%u,%d", i ? "," : "", string_index(f, thread->name),
			   thread->tid);
	}
	buf_add_text(out, "],\n\"activities\":[");
	for (uint32_t i = 0; i < interner_count(&f->activities); i++) {
		const struct activity_row *activity = (const void *)interned(&f->activities, i).ptr;

		buf_format(out, "%s%u,%u,%u,%u,%u", i ? "," : "", activity->state, activity->kind,
			   activity->statement, activity->waiter, activity->syscall);
	}
	buf_add_char(out, ']');
}

static void write_stacks(struct flame *f)
{
	struct buf *out = &f->out->buf;

	buf_add_text(out, ",\n\"sites\":[");
	for (uint32_t i = 0; i < interner_count(&f->sites); i++) {
		const uint32_t *site = (const void *)interned(&f->sites, i).ptr;

		buf_format(out, "%s%u,%u,%u", i ? "," : "", site[0], site[1], site[2]);
	}
	buf_add_text(out, "],\n\"nodes\":[");
	for (size_t i = 0; i < f->nodes.len; i++) {
		buf_format(out, "%s%zu,%u", i ? "," : "", i + 1 - (size_t)(f->nodes.items[i] >> 32),
			   (uint32_t)f->nodes.items[i]);
	}
	buf_add_char(out, ']');
}

/* Copies the page up to its next mark, and skips that. */
static void copy_to_mark(struct buf *out, struct slice *page, const char *mark)
{
	const char *found = strstr(page->ptr, mark);

	buf_add_slice(out, slice_between(page->ptr, found));
	*page = slice_between(found + strlen(mark), slice_end(*page));
}

static int finish(struct report *report, struct error *err)
{
	struct flame *f = CONTAINER_OF(report, struct flame, report);
	struct buf *out = &f->out->buf;
	struct slice page = page_html();
	const struct slice scripts[] = { display_js(),	   clock_js(), runs_js(),    profile_js(),
					 tree_js(),	   view_js(),  details_js(), graph_js(),
					 time_canvas_js(), strip_js(), chart_js(),   table_js(),
					 page_js() };

	sample_times_finish(&f->times);
	copy_to_mark(out, &page, "/* page.css */");
	buf_add_slice(out, page_css());
	copy_to_mark(out, &page, "\"data\": null");
	write_origin(f);
	write_threads_and_activities(f);
	write_texts(f, "strings", &f->strings);
	write_texts(f, "labels", &f->labels);
	write_stacks(f);
	/* Nothing has been drained yet, so the buffer holds all of the page so far. */
	flame_runs_write(&f->runs, MAX_PAGE_BYTES - MIN(out->len, MAX_PAGE_BYTES - MIN_RUNS_BYTES),
			 f->out);
	copy_to_mark(out, &page, "/* scripts */");
	for (size_t i = 0; i < ARRAY_LEN(scripts); i++)
		buf_add_slice(out, scripts[i]);
	buf_add_slice(out, page);
	return 0;
}

static void add(struct sink *sink, const struct sample *sample)
{
	struct flame *f = CONTAINER_OF(sink, struct flame, sink);

	f->in_snapshot = true;
	sample_times_add(&f->times, sample);
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	struct flame *f = CONTAINER_OF(sink, struct flame, sink);

	f->snapshots += f->in_snapshot && (!time_ns || time_ns != f->snapshot_ns);
	f->snapshot_ns = time_ns;
	f->in_snapshot = false;
	sample_times_end_snapshot(&f->times, time_ns);
}

static void add_event(struct sink *sink, const struct event *event)
{
	if (event->kind == EVENT_LOSS && event->value > 0)
		CONTAINER_OF(sink, struct flame, sink)->lost += event->value;
}

static void destroy(struct report *report)
{
	struct flame *f = CONTAINER_OF(report, struct flame, report);

	sample_times_deinit(&f->times);
	labeler_deinit(&f->labeler);
	interner_deinit(&f->strings);
	interner_deinit(&f->sites);
	interner_deinit(&f->threads);
	map_deinit(&f->node_by_parent_and_site);
	interner_deinit(&f->labels);
	interner_deinit(&f->activities);
	map_deinit(&f->namesake_plus_one_by_name);
	VEC_FREE(&f->nodes);
	VEC_FREE(&f->node_by_stack);
	VEC_FREE(&f->site_plus_one_by_frame);
	VEC_FREE(&f->waiter_plus_one_by_stack);
	VEC_FREE(&f->unnamed_weight_by_statement);
	VEC_FREE(&f->folded.labels);
	flame_runs_deinit(&f->runs);
	free(f);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	struct flame *f = must_alloc(1, sizeof(*f));

	*f = (struct flame){
		.report = { .sink = &f->sink, .finish = finish, .destroy = destroy },
		.sink = { .add = add, .end_snapshot = end_snapshot, .add_event = add_event },
		.options = options,
		.out = out,
		.times = { .profile = profile, .placed = add_placed },
		.labeler = { .profile = profile, .style = options->style },
	};
	return &f->report;
}

static void start_after(struct report *report)
{
	struct flame *f = CONTAINER_OF(report, struct flame, report);

	sample_times_finish(&f->times);
	f->before_name = f->options->compared_names[0];
	f->after_name = f->options->compared_names[1];
}

/* A comparison has no time axis, and no count of losses. */
static struct report *create_comparison(struct profile *profile,
					const struct report_options *options, struct output *out)
{
	struct report *report = create(profile, options, out);

	*report->sink = (struct sink){ .add = add };
	report->start_after = start_after;
	CONTAINER_OF(report, struct flame, report)->is_comparison = true;
	return report;
}

const struct report_format flame_format = {
	.name = "flame",
	.file_ending = ".html",
	.default_style = FRAMES_FUNCTION,
	.needs_thread_details = true,
	.media_type = "text/html; charset=utf-8",
	.create = create,
	.create_comparison = create_comparison,
};
