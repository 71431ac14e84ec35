#include "cmd/pipeline.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cmd/messages.h"

void pipeline_settings_deinit(struct pipeline_settings *settings)
{
	filter_options_deinit(&settings->filter);
	rule_settings_deinit(&settings->rules);
}

static void count_sample(struct sink *sink, const struct sample *sample)
{
	struct sample_counts *counts = CONTAINER_OF(sink, struct sample_counts, sink);
	enum stack_end end = profile_stack(counts->profile, sample->stack).end;

	counts->samples++;
	counts->truncated += stack_end_is_truncation(end);
	counts->unread += end == STACK_UNREAD;
}

static void count_event(struct sink *sink, const struct event *event)
{
	struct sample_counts *counts = CONTAINER_OF(sink, struct sample_counts, sink);

	counts->events += event->kind != EVENT_FACT;
	counts->losses += event->kind == EVENT_LOSS;
	counts->saw_deadlock |= event->kind == EVENT_LOCK_WAIT && (event->flags & EVENT_DEADLOCK);
}

static struct sink *start_counting(struct sample_counts *counts, const struct profile *profile)
{
	*counts = (struct sample_counts){
		.sink = { .add = count_sample,
			  .add_event = count_event,
			  .forget_ids = sink_holds_no_ids },
		.profile = profile,
	};
	return &counts->sink;
}

static void drop_chain_samples(struct sink *sink, const struct sample *sample)
{
	if (!(sample->flags & SAMPLE_BESIDE_RECORDING))
		sink_add(sink->next, sample);
}

static void hold_span(struct sink *sink, const struct event *event)
{
	span_stacks_add(&CONTAINER_OF(sink, struct pipeline, span_sink)->spans, event);
}

/*
 * Samples and microseconds cannot be added, and the samples say more. Nor can spans be added to the
 * waits and holds within them.
 */
static int release_spans(struct sink *sink, struct error *err)
{
	struct pipeline *p = CONTAINER_OF(sink, struct pipeline, span_sink);

	if (p->received.samples && p->spans.has_spans)
		say("-f %s shows the samples alone; -f spans and -f perfetto show the spans too",
		    p->format->name);
	if (p->lock_view.left_out_any)
		say("-f %s leaves out the times of locks; -f locks and -f perfetto show them",
		    p->format->name);
	if (p->lock_view.added_any && p->spans.has_spans)
		say("-f %s shows the times of locks alone; -f spans and -f perfetto show the spans",
		    p->format->name);
	if (p->received.samples || p->lock_view.added_any)
		return 0;
	return span_stacks_drain(&p->spans, p->report_profile, sink->next, err);
}

/* Stacks that were made from events do not show what a thread was doing. */
static void drop_idle(struct sink *sink, const struct sample *sample)
{
	struct pipeline *p = CONTAINER_OF(sink, struct pipeline, idle_filter);

	if (!p->received.samples || rules_idleness(p->rules, sample) == NOT_IDLE)
		sink_add(sink->next, sample);
}

/* Even a masked statement, or a probe's argument, is not for every user of the host. */
static void guard_sample(struct sink *sink, const struct sample *sample)
{
	if (sample->query)
		output_keep_private(&CONTAINER_OF(sink, struct pipeline, mode_guard)->out);
}

static void guard_event(struct sink *sink, const struct event *event)
{
	for (size_t i = 0; i < event->field_count; i++)
		if (event->fields[i].type == FIELD_TEXT)
			output_keep_private(&CONTAINER_OF(sink, struct pipeline, mode_guard)->out);
}

/*
 * --stuck and the rules need the samples and frames that the filter may take away, so only --from
 * and --to come before them.
 */
static void link_stages(struct pipeline *p)
{
	const struct pipeline_settings *settings = p->settings;
	struct profile *profile = p->report_profile;

	p->sink = (struct sink){ .forget_ids = sink_holds_no_ids };
	p->chain_filter = (struct sink){ .add = drop_chain_samples, .is_filter = true };
	extent_init(&p->extent, profile, &settings->filter.times);
	p->span_sink = (struct sink){ .add_event = p->format->shows_spans ? NULL : hold_span,
				      .finish = release_spans };
	p->spans = (struct span_stacks){ 0 };
	p->lock_view =
		(struct lock_view){ .sink = { .add_event = lock_view_add, .is_filter = true },
				    .options = &settings->locks,
				    .profile = profile,
				    .rules = p->rules,
				    .makes_samples = !p->format->shows_lock_times };
	filter_init(&p->time_filter, profile, &p->times_only, NULL);
	stuck_init(&p->stuck, profile);
	p->idle_filter = (struct sink){ .add = drop_idle, .is_filter = true };
	p->mode_guard = (struct sink){ .add = guard_sample, .add_event = guard_event };
	filter_init(&p->filter, profile,
		    settings->rules.stuck ? &p->all_but_times : &settings->filter, NULL);

	struct sink *const stages[] = {
		start_counting(&p->received, &p->profile),
		p->saver ? saver_sink(p->saver) : NULL,
		settings->defers_report ? &p->backlog.sink : NULL,
		p->wants_waits ? NULL : &p->chain_filter,
		&p->extent.sink,
		&p->span_sink,
		&p->lock_view.sink,
		settings->rules.stuck ? &p->time_filter.sink : NULL,
		settings->rules.stuck ? &p->stuck.sink : NULL,
		settings->rules.no_idle ? &p->idle_filter : NULL,
		&p->filter.sink,
		start_counting(&p->selected, profile),
		p->out.is_file ? &p->mode_guard : NULL,
		p->report->sink,
	};
	struct sink **link = &p->sink.next;

	for (size_t i = 0; i < ARRAY_LEN(stages); i++) {
		if (stages[i]) {
			*link = stages[i];
			link = *link == &p->backlog.sink ? &p->backlog.later : &stages[i]->next;
		}
	}
}

/* Says what went wrong, after `name` unless that is NULL, and returns whether all went well. */
static bool finish_stages(struct pipeline *p, const char *name)
{
	bool succeeded = true;
	struct error err;

	notice_progress_end(&stderr_notices);
	for (struct sink *stage = &p->sink; stage; stage = stage->next) {
		if (stage->finish && stage->finish(stage, &err) < 0) {
			say("%s%s%s", name ? name : "", name ? ": " : "", err.message);
			succeeded = false;
		}
	}
	filter_explain(&p->time_filter, &stderr_notices);
	filter_explain(&p->filter, &stderr_notices);
	return succeeded;
}

static void release_stages(struct pipeline *p)
{
	span_stacks_deinit(&p->spans);
	lock_view_deinit(&p->lock_view);
	filter_deinit(&p->time_filter);
	stuck_deinit(&p->stuck);
	filter_deinit(&p->filter);
}

const struct report_format *pipeline_format(const struct pipeline_settings *settings)
{
	const struct output_settings *output = &settings->output;
	const struct report_format *format = output->format;

	if (!format && output->path)
		format = report_format_of_file(output->path);
	if (!format)
		format = settings->default_format;
	return format ? format : report_formats[0];
}

int pipeline_check_without_queries(const struct pipeline_settings *settings, struct error *err)
{
	const struct report_format *format = pipeline_format(settings);

	if (format->needs_queries)
		return error_set(err, EINVAL, "-f %s needs --queries, without which no SQL is read",
				 format->name);
	if (settings->filter.group_by == GROUP_QUERY)
		return error_set(err, EINVAL,
				 "--group-by query needs --queries, without which no SQL is read");
	return 0;
}

bool is_same_file(const char *path, const char *other_path)
{
	struct stat one, other;

	return path && other_path && stat(path, &one) == 0 && stat(other_path, &other) == 0 &&
	       S_ISREG(one.st_mode) && one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

static int open_files(struct pipeline *pipeline, const struct output_settings *output,
		      struct error *err)
{
	enum compression compression = compression_of_name(output->path);

	if (pipeline->format->is_gzipped && !output->path && isatty(STDOUT_FILENO))
		return error_set(err, EINVAL, "%s is not text; write it to a file with -o",
				 pipeline->format->name);
	if (pipeline->format->is_gzipped && compression == COMPRESSION_NONE)
		compression = COMPRESSION_GZIP;

	int rc = output_open(&pipeline->out, output->path, OUTPUT_REPLACE, compression, err);

	if (rc < 0 || !output->save_path)
		return rc;
	if (is_same_file(output->path, output->save_path))
		rc = error_set(err, EINVAL, "-o and -k name the same file, %s", output->path);
	else
		rc = saver_open(output->save_path, &pipeline->profile, &pipeline->saver, err);
	if (rc < 0)
		output_abandon(&pipeline->out);
	return rc;
}

static void release_profiles(struct pipeline *p)
{
	rules_destroy(p->rules);
	backlog_deinit(&p->backlog);
	profile_deinit(&p->profile);
}

int pipeline_open(struct pipeline *p, const struct pipeline_settings *settings, struct error *err)
{
	const struct output_settings *output = &settings->output;
	const struct report_format *format = pipeline_format(settings);
	const char *const *names = settings->compared_names;
	enum frame_style usual_style = names[0] ? FRAMES_FUNCTION : format->default_style;

	messages_set_quiet(output->quiet);
	*p = (struct pipeline){
		.settings = settings,
		.wants_waits = settings->is_about_locks || format->needs_waits,
		.report_profile = settings->defers_report ? &p->backlog.later_profile : &p->profile,
		.times_only.times = settings->filter.times,
		.all_but_times = settings->filter,
		.format = format,
		.report_options = { .style = output->frames.given ? output->frames.style
								  : usual_style,
				    .show_tids = output->show_tids,
				    .explains_waits = settings->explains_waits,
				    .locks = &settings->locks,
				    .extent = &p->extent,
				    .compared_names = { names[0], names[1] },
				    .top = settings->top },
	};
	p->all_but_times.times = (struct time_range){ 0 };
	profile_init(&p->profile);
	if (settings->defers_report)
		backlog_init(&p->backlog, &p->profile);
	p->rules = p->report_options.rules = rules_create(p->report_profile);

	int rc = rule_settings_load(&settings->rules, p->rules, err);

	if (rc == 0)
		rc = open_files(p, output, err);
	if (rc < 0) {
		release_profiles(p);
		return rc;
	}
	p->report = (names[0] ? format->create_comparison
			      : format->create)(p->report_profile, &p->report_options, &p->out);
	link_stages(p);
	return 0;
}

bool pipeline_needs_thread_details(const struct pipeline *p)
{
	return p->saver || p->settings->rules.no_idle || p->format->needs_thread_details ||
	       filter_needs_thread_details(&p->settings->filter);
}

/* A lock's owner may be a thread that the filters leave out. */
bool pipeline_needs_every_thread(const struct pipeline *p)
{
	return p->saver || p->wants_waits ||
	       (p->settings->rules.stuck && p->settings->filter.states);
}

int pipeline_end_input(struct pipeline *p, const char *name)
{
	bool succeeded = finish_stages(p, name);

	succeeded &= !patterns_have_failed();
	if (succeeded && p->selected.samples == p->selected.unread) {
		say("%s has no stack that matches the filters", name);
		succeeded = false;
	}
	if (p->report->end_input)
		p->report->end_input(p->report);
	release_stages(p);
	link_stages(p);
	return succeeded ? EXIT_DONE : EXIT_FAILED;
}

static int finish_report(struct pipeline *p, bool has_content, struct error *err)
{
	struct report *report = p->report;
	int rc = report->finish && has_content ? report->finish(report, err) : 0;

	report->destroy(report);
	if (rc == 0 && has_content)
		return output_close(&p->out, err);
	output_abandon(&p->out);
	return rc;
}

static void explain_emptiness(const struct pipeline *pipeline)
{
	if (pipeline->selected.samples)
		say("no stack could be read");
	else if (pipeline->received.samples || !pipeline->received.events)
		say("no thread matches the filters");
	else
		say("there are events, but none that -f %s shows and the filters let through",
		    pipeline->format->name);
}

int pipeline_finish(struct pipeline *p, bool source_failed)
{
	bool failed = !finish_stages(p, NULL) || source_failed;
	const struct sample_counts *selected = &p->selected;
	/* A loss alone is nothing to report. */
	bool has_events = (p->format->shows_spans || p->report->sink->add_event) &&
			  selected->events > selected->losses;
	bool has_content = selected->samples || has_events;
	bool is_empty = selected->samples ? selected->unread == selected->samples : !has_events;
	struct error err;

	if (p->report->start_after) {
		has_content = !failed;
		is_empty = false;
	}

	int status = failed || is_empty ? EXIT_FAILED : EXIT_DONE;

	if (patterns_take_failure(&err) < 0) {
		say("%s", err.message);
		status = EXIT_USAGE;
		has_content = is_empty = false;
	}
	if (p->saver && saver_close(p->saver, &err) < 0)
		status = fail(&err);
	if (finish_report(p, has_content, &err) < 0)
		status = fail(&err);
	if (!failed && is_empty)
		explain_emptiness(p);
	if (p->received.saw_deadlock && !p->format->needs_waits)
		say("threads are deadlocked; `stackpmp locks` shows which");
	if (p->received.saw_deadlock && p->settings->is_about_locks && status == EXIT_DONE)
		status = EXIT_DEADLOCK;
	release_stages(p);
	release_profiles(p);
	return status;
}
