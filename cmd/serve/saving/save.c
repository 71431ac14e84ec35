#include "cmd/serve/saving/save.h"

#include <stdio.h>

#include "base/clock.h"
#include "summarize/report/report.h"

const char *const save_cause_names[SAVE_CAUSE_COUNT] = {
	[SAVE_CAUSE_TRIGGER] = "trigger",   [SAVE_CAUSE_RELEASE] = "release",
	[SAVE_CAUSE_DEADLOCK] = "deadlock", [SAVE_CAUSE_EXIT] = "exit",
	[SAVE_CAUSE_SIGNAL] = "signal",	    [SAVE_CAUSE_PERIODIC] = "periodic",
	[SAVE_CAUSE_QUERY] = "query",
};

/* One report of the text. */
struct view {
	struct report_options options;
	struct output out;
	struct report *report;
	bool has_content;
};

struct writing {
	struct sink sink;
	const struct save *save;
	struct profile profile;
	struct output samples;
	struct pmp_writer *writer;
	struct view verdict, evidence, moment, whole;
	struct sink chain_sink;
	int64_t chains_ns; /* when they were read */
	bool chains_show_deadlock;
	struct time_interval seen;
	struct origin origin; /* of the last sample */
};

void save_deinit(struct save *save)
{
	free(save->why);
	buf_deinit(&save->evidence);
	saved_chains_deinit(&save->chains);
}

static void view_open(struct view *view, const char *format_name, struct profile *profile,
		      struct rules *rules)
{
	const struct report_format *format = report_format_named(format_name);

	*view = (struct view){ .options = { .style = format->default_style,
					    .rules = rules,
					    .is_verdict_alone = true } };
	output_open_memory(&view->out);
	view->report = format->create(profile, &view->options, &view->out);
}

static void view_add(struct view *view, const struct sample *sample)
{
	view->has_content = true;
	sink_add(view->report->sink, sample);
}

static void view_close(struct view *view, const char *heading, struct buf *text)
{
	struct error no_text;

	if (view->has_content && view->report->finish(view->report, &no_text) == 0) {
		buf_format(text, "%s%s", text->len ? "\n" : "", heading);
		buf_add_slice(text, buf_slice(&view->out.buf));
	}
	view->report->destroy(view->report);
	output_abandon(&view->out);
}

static void add(struct sink *sink, const struct sample *sample)
{
	struct writing *w = CONTAINER_OF(sink, struct writing, sink);
	int64_t end_ns = sample->time_ns + sample->duration_ns;
	struct sample one_thread = *sample;

	w->origin = w->profile.origin;
	w->seen.from_ns = MIN(w->seen.from_ns, sample->time_ns);
	w->seen.to_ns = MAX(w->seen.to_ns, end_ns);
	view_add(&w->whole, sample);
	one_thread.weight = 1;
	one_thread.duration_ns = 0;
	if (sample->time_ns <= w->save->moment_ns && w->save->moment_ns < end_ns)
		view_add(&w->moment, &one_thread);
}

/* Chains and evidence know no period, and reports go by the last origin in a file. */
static void keep_origin(struct writing *w)
{
	if (w->origin.period_ns)
		w->profile.origin = w->origin;
}

static void add_chain_sample(struct sink *sink, const struct sample *sample)
{
	struct writing *w = CONTAINER_OF(sink, struct writing, chain_sink);
	struct sample beside = *sample;

	keep_origin(w);
	w->chains_ns = sample->time_ns;
	beside.flags |= w->whole.has_content ? SAMPLE_BESIDE_RECORDING : 0;
	view_add(&w->verdict, &beside);
	sink_add(pmp_writer_sink(w->writer), &beside);
}

static void add_chain_event(struct sink *sink, const struct event *event)
{
	struct writing *w = CONTAINER_OF(sink, struct writing, chain_sink);

	keep_origin(w);
	w->chains_show_deadlock |=
		event->kind == EVENT_LOCK_WAIT && (event->flags & EVENT_DEADLOCK);
	sink_add_event(w->verdict.report->sink, event);
	sink_add_event(pmp_writer_sink(w->writer), event);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct writing *w = CONTAINER_OF(sink, struct writing, sink);

	keep_origin(w);
	if (event->kind == EVENT_LOSS)
		return;
	w->evidence.has_content = true;
	sink_add_event(w->evidence.report->sink, event);
}

struct time_text {
	char text[64];
};

/* As --from and --to take it. */
static struct time_text time_text(int64_t time_ns)
{
	struct time_text result;
	char seconds[32], zone[8];
	struct tm local;

	localtime_r(&(time_t){ time_ns / NS_PER_S }, &local);
	strftime(seconds, sizeof(seconds), "%Y-%m-%dT%H:%M:%S", &local);
	strftime(zone, sizeof(zone), "%z", &local);
	snprintf(result.text, sizeof(result.text), "%s.%03d%s", seconds,
		 (int)(time_ns % NS_PER_S / NS_PER_MS), zone);
	return result;
}

static void close_views(struct writing *w, struct buf *text)
{
	AUTO_FREE char *at_moment =
		must_format("Threads at %s:\n", time_text(w->save->moment_ns).text);
	AUTO_FREE char *throughout = must_format("From %s to %s\n", time_text(w->seen.from_ns).text,
						 time_text(w->seen.to_ns).text);
	int64_t period_ns = w->profile.origin.period_ns;

	view_close(&w->verdict, "", text);
	if (text->len)
		buf_format(text, "\nThose were the waits at %s. The cause of this file:\n",
			   time_text(w->chains_ns).text);
	buf_add_printable(text, slice_of(w->save->why));
	buf_add_char(text, '\n');
	if (w->save->chains.has_failed)
		buf_add_text(text, "Who blocks whom could not be read; the log says why.\n");
	view_close(&w->evidence, "", text);
	/* The moment is a snapshot: its counts are threads, not periods. */
	w->profile.origin.period_ns = 0;
	view_close(&w->moment, at_moment, text);
	w->profile.origin.period_ns = period_ns;
	view_close(&w->whole, throughout, text);
}

int save_write(const struct save *save, const char *name, struct window *window,
	       const struct rule_settings *rule_settings, const struct store *store,
	       struct error *err)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	struct writing w = { .sink = { .add = add, .add_event = add_event },
			     .chain_sink = { .add = add_chain_sample,
					     .add_event = add_chain_event },
			     .save = save,
			     .seen = { .from_ns = INT64_MAX, .to_ns = 0 } };
	struct error ignored;

	profile_init(&w.profile);

	struct rules *rules = rules_create(&w.profile);

	/* They were checked at the start. If a file has gone since, the samples still matter. */
	rule_settings_load(rule_settings, rules, &ignored);
	output_open_memory(&w.samples);
	w.writer = pmp_writer_create(&w.profile, &w.samples);
	pmp_writer_use_short_runs(w.writer);
	w.sink.next = pmp_writer_sink(w.writer);
	view_open(&w.evidence, save->cause == SAVE_CAUSE_QUERY ? "spans" : "locks", &w.profile,
		  rules);
	view_open(&w.verdict, "why", &w.profile, rules);
	view_open(&w.moment, "brief", &w.profile, rules);
	view_open(&w.whole, "brief", &w.profile, rules);

	int rc = window_read(window, save->times, &w.profile, &w.sink, err);

	if (rc == 0)
		rc = read_pmp_bytes(buf_slice(&save->chains.bytes), &w.profile, &w.chain_sink, err);
	if (rc == 0 && !w.chains_show_deadlock)
		rc = read_pmp_bytes(buf_slice(&save->evidence), &w.profile, &w.sink, err);
	pmp_writer_destroy(w.writer);
	close_views(&w, &text);
	if (rc == 0 && !w.samples.buf.len)
		rc = error_set(err, ENODATA, "nothing to save: the window holds no samples");
	if (rc == 0)
		rc = store_add(store, name, buf_slice(&w.samples.buf), buf_slice(&text), err);
	output_abandon(&w.samples);
	rules_destroy(rules);
	profile_deinit(&w.profile);
	return rc;
}
