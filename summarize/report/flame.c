/* The flame graph page: the files in page/, and the data that page/profile.js describes. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/json.h"
#include "base/map.h"
#include "summarize/report/report.h"
#include "summarize/sample_times.h"

EMBED_FILE(page_html, "summarize/report/page/page.html")
EMBED_FILE(page_css, "summarize/report/page/page.css")
EMBED_FILE(profile_js, "summarize/report/page/profile.js")
EMBED_FILE(tree_js, "summarize/report/page/tree.js")
EMBED_FILE(display_js, "summarize/report/page/display.js")
EMBED_FILE(graph_js, "summarize/report/page/graph.js")
EMBED_FILE(strip_js, "summarize/report/page/strip.js")
EMBED_FILE(page_js, "summarize/report/page/page.js")

/* Samples of one thread that follow each other with one stack and state. */
struct run {
	int64_t time_ns, duration_ns;
	uint64_t weight;
	uint32_t node, thread, state;
	bool is_after;
};

/* The interners' ids are indexes into the page's arrays of the same names. */
struct flame {
	struct report report;
	struct sink sink;
	const struct report_options *options;
	struct output *out;
	struct sample_times times;
	struct labeler labeler;
	struct interner strings; /* string_id */
	struct interner sites;	 /* name, file, line */
	struct interner threads; /* thread_id */
	struct map node_by_parent_and_site;
	VEC(uint64_t) nodes; /* the keys of that map, from node 1 on */
	VEC(uint32_t) node_by_stack, site_plus_one_by_frame, last_run_plus_one_by_thread;
	VEC(struct run) runs;
	struct map timeless_runs;
	int64_t start_ns;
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

/* The page spreads a run's weight evenly over its time, so only like rates may be joined. */
static bool continues(const struct run *run, const struct run *next)
{
	double each_ns = (double)run->duration_ns / MAX(run->weight, 1);
	double next_each_ns = (double)next->duration_ns / MAX(next->weight, 1);

	return run->node == next->node && run->state == next->state &&
	       next->time_ns - run->time_ns == run->duration_ns && each_ns == next_each_ns;
}

static void add_timeless(struct flame *f, const struct run *run)
{
	uint32_t key[] = { run->node, run->thread, run->state, run->is_after };
	uint64_t *index_plus_one = map_slot(&f->timeless_runs, hash_bytes(key, sizeof(key)));
	struct run *like = *index_plus_one ? &f->runs.items[*index_plus_one - 1] : NULL;

	if (like && like->node == run->node && like->thread == run->thread &&
	    like->state == run->state && like->is_after == run->is_after &&
	    like->weight + run->weight >= run->weight) {
		like->weight += run->weight;
		return;
	}
	VEC_PUSH(&f->runs, *run);
	*index_plus_one = f->runs.len;
}

static void add_placed(struct sample_times *times, const struct sample *sample)
{
	struct flame *f = CONTAINER_OF(times, struct flame, times);
	struct run run = {
		.time_ns = sample->time_ns,
		.duration_ns = sample->duration_ns,
		.weight = sample->weight,
		.node = node_of_stack(f, sample->stack),
		.thread = intern(&f->threads, &sample->thread, sizeof(sample->thread)),
		.state = sample->state <= STATE_RUNNABLE ? sample->state : STATE_UNKNOWN,
		.is_after = f->after_name,
	};

	if (!run.time_ns || run.is_after) {
		run.time_ns = run.duration_ns = 0;
		add_timeless(f, &run);
		return;
	}

	uint32_t *last_plus_one = VEC_SLOT(&f->last_run_plus_one_by_thread, run.thread);
	struct run *last = *last_plus_one ? &f->runs.items[*last_plus_one - 1] : NULL;

	f->start_ns = f->start_ns ? MIN(f->start_ns, run.time_ns) : run.time_ns;
	if (last && continues(last, &run) && last->weight + run.weight >= run.weight) {
		last->duration_ns += run.duration_ns;
		last->weight += run.weight;
	} else {
		VEC_PUSH(&f->runs, run);
		*last_plus_one = f->runs.len;
	}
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
	add_member(out, "before", slice_of(f->before_name ? f->before_name : ""));
	add_member(out, "after", slice_of(f->after_name ? f->after_name : ""));
	buf_format(out,
		   "\"microseconds\":%s,\"periodNs\":%" PRId64 ",\"startMs\":%" PRId64
		   ",\"lost\":%" PRIu64,
		   origin->unit == UNIT_MICROSECONDS ? "true" : "false",
		   f->after_name ? 0 : origin->period_ns,
		   origin->time_base == TIME_EPOCH ? f->start_ns / NS_PER_MS : 0, f->lost);
}

static void write_threads_and_strings(struct flame *f)
{
	const struct profile *profile = f->labeler.profile;
	struct buf *out = &f->out->buf;

	buf_add_text(out, ",\n\"threads\":[");
	for (uint32_t i = 0; i < interner_count(&f->threads); i++) {
		const thread_id *id = (const void *)interned(&f->threads, i).ptr;
		const struct thread *thread = profile_thread(profile, *id);

		buf_format(out, "%s%u,%d", i ? "," : "", string_index(f, thread->name),
			   thread->tid);
	}
	buf_add_text(out, "],\n\"strings\":[");
	for (uint32_t i = 0; i < interner_count(&f->strings); i++) {
		const string_id *id = (const void *)interned(&f->strings, i).ptr;

		buf_add_text(out, i ? "," : "");
		json_add_string(out, profile_string(profile, *id));
		output_drain(f->out);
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
		output_drain(f->out);
	}
	buf_add_text(out, "],\n\"nodes\":[");
	for (size_t i = 0; i < f->nodes.len; i++) {
		buf_format(out, "%s%zu,%u", i ? "," : "", i + 1 - (size_t)(f->nodes.items[i] >> 32),
			   (uint32_t)f->nodes.items[i]);
		output_drain(f->out);
	}
	buf_add_char(out, ']');
}

static void write_runs(struct flame *f)
{
	struct buf *out = &f->out->buf;
	int64_t last_us = 0;

	buf_add_text(out, ",\n\"runs\":[");
	VEC_FOR_EACH (run, &f->runs) {
		int64_t start_us = last_us, duration_us = 0;

		if (run->time_ns) {
			int64_t since_ns = run->time_ns - f->start_ns;

			start_us = since_ns / NS_PER_US;
			duration_us = MAX((since_ns + run->duration_ns) / NS_PER_US - start_us, 1);
		}
		buf_format(out, "%s%u,%u,%u,%" PRIu64 ",%" PRId64 ",%" PRId64 ",%d",
			   run == f->runs.items ? "" : ",", run->node, run->thread, run->state,
			   run->weight, start_us - last_us, duration_us, run->is_after);
		last_us = start_us;
		output_drain(f->out);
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
	const struct slice scripts[] = { profile_js(), tree_js(),  display_js(),
					 graph_js(),   strip_js(), page_js() };

	sample_times_finish(&f->times);
	copy_to_mark(out, &page, "/* page.css */");
	buf_add_slice(out, page_css());
	copy_to_mark(out, &page, "\"data\": null");
	write_origin(f);
	write_threads_and_strings(f);
	write_stacks(f);
	write_runs(f);
	copy_to_mark(out, &page, "/* scripts */");
	for (size_t i = 0; i < ARRAY_LEN(scripts); i++)
		buf_add_slice(out, scripts[i]);
	buf_add_slice(out, page);
	return 0;
}

static void add(struct sink *sink, const struct sample *sample)
{
	sample_times_add(&CONTAINER_OF(sink, struct flame, sink)->times, sample);
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	sample_times_end_snapshot(&CONTAINER_OF(sink, struct flame, sink)->times, time_ns);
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
	map_deinit(&f->timeless_runs);
	VEC_FREE(&f->nodes);
	VEC_FREE(&f->node_by_stack);
	VEC_FREE(&f->site_plus_one_by_frame);
	VEC_FREE(&f->last_run_plus_one_by_thread);
	VEC_FREE(&f->runs);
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
