#include "cmd/pipeline.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cmd/messages.h"

void pipeline_settings_deinit(struct pipeline_settings *settings)
{
	filter_options_deinit(&settings->filter);
	rule_settings_deinit(&settings->rules);
}

static void count(struct sample_counts *counts, const struct profile *profile,
		  const struct sample *sample)
{
	enum stack_end end = profile_stack(profile, sample->stack).end;

	counts->samples++;
	counts->truncated += stack_end_is_truncation(end);
	counts->unread += end == STACK_UNREAD;
}

static void receive(struct sink *sink, const struct sample *sample)
{
	struct pipeline *pipeline = CONTAINER_OF(sink, struct pipeline, sink);

	count(&pipeline->received, &pipeline->profile, sample);
	if (pipeline->saver)
		sink_add(saver_sink(pipeline->saver), sample);
	/* The rules need the frames that the filter may take away. */
	if (!pipeline->drops_idle || rules_idleness(pipeline->rules, sample) == NOT_IDLE)
		sink_add(&pipeline->filter.sink, sample);
}

static void end_received_snapshot(struct sink *sink, int64_t time_ns)
{
	struct pipeline *pipeline = CONTAINER_OF(sink, struct pipeline, sink);

	if (pipeline->saver)
		sink_end_snapshot(saver_sink(pipeline->saver), time_ns);
	sink_end_snapshot(&pipeline->filter.sink, time_ns);
}

static void receive_event(struct sink *sink, const struct event *event)
{
	struct pipeline *pipeline = CONTAINER_OF(sink, struct pipeline, sink);

	pipeline->received.events++;
	pipeline->saw_deadlock |= event->kind == EVENT_LOCK_WAIT && (event->flags & EVENT_DEADLOCK);
	if (pipeline->saver)
		sink_add_event(saver_sink(pipeline->saver), event);
	if (!pipeline->format->shows_spans)
		span_stacks_add(&pipeline->span_stacks, event);
	lock_view_add(&pipeline->lock_view, event);
}

static void flush_received(struct sink *sink)
{
	struct pipeline *pipeline = CONTAINER_OF(sink, struct pipeline, sink);

	if (pipeline->saver)
		sink_flush(saver_sink(pipeline->saver));
}

static void report_selected_event(struct sink *sink, const struct event *event)
{
	struct pipeline *pipeline = CONTAINER_OF(sink, struct pipeline, selected_sink);

	/* A loss alone is nothing to report. */
	pipeline->selected.events += pipeline->report->sink->add_event && event->kind != EVENT_LOSS;
	sink_add_event(pipeline->report->sink, event);
}

static void report_selected(struct sink *sink, const struct sample *sample)
{
	struct pipeline *pipeline = CONTAINER_OF(sink, struct pipeline, selected_sink);

	count(&pipeline->selected, &pipeline->profile, sample);
	sink_add(pipeline->report->sink, sample);
}

static void end_selected_snapshot(struct sink *sink, int64_t time_ns)
{
	sink_end_snapshot(CONTAINER_OF(sink, struct pipeline, selected_sink)->report->sink,
			  time_ns);
}

static const struct report_format *choose_format(const struct pipeline_settings *settings)
{
	const struct output_settings *output = &settings->output;
	const struct report_format *format = output->format;

	if (!format && output->path)
		format = report_format_of_file(output->path);
	if (!format)
		format = settings->default_format;
	return format ? format : report_formats[0];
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

int pipeline_open(struct pipeline *pipeline, const struct pipeline_settings *settings,
		  struct error *err)
{
	const struct output_settings *output = &settings->output;
	const struct report_format *format = choose_format(settings);

	messages_set_quiet(output->quiet);
	*pipeline = (struct pipeline){
		.sink = { receive, end_received_snapshot, receive_event, flush_received },
		.selected_sink = { report_selected, end_selected_snapshot, report_selected_event },
		.format = format,
		.report_options = { .style = output->frames.given ? output->frames.style
								  : format->default_style,
				    .show_tids = output->show_tids,
				    .locks = &settings->locks },
		.wants_waits = settings->is_about_locks || format->needs_waits,
		.is_about_locks = settings->is_about_locks,
	};
	profile_init(&pipeline->profile);
	pipeline->rules = pipeline->report_options.rules = rules_create(&pipeline->profile);
	pipeline->lock_view =
		(struct lock_view){ &settings->locks, &pipeline->profile, pipeline->rules,
				    !format->needs_waits &&
					    format != report_format_named("perfetto"),
				    &pipeline->filter.sink };
	pipeline->drops_idle = settings->rules.no_idle;

	int rc = rule_settings_load(&settings->rules, pipeline->rules, err);

	if (rc == 0)
		rc = open_files(pipeline, output, err);
	if (rc < 0) {
		rules_destroy(pipeline->rules);
		profile_deinit(&pipeline->profile);
		return rc;
	}
	pipeline->report =
		format->create(&pipeline->profile, &pipeline->report_options, &pipeline->out);
	if (settings->rules.stuck)
		stuck_init(&pipeline->stuck, &pipeline->profile, &pipeline->selected_sink);
	filter_init(&pipeline->filter, &pipeline->profile, &settings->filter,
		    settings->rules.stuck ? &pipeline->stuck.sink : &pipeline->selected_sink);
	return 0;
}

bool pipeline_needs_thread_details(const struct pipeline *pipeline)
{
	return pipeline->saver || pipeline->drops_idle || pipeline->format->needs_thread_details ||
	       filter_needs_thread_details(pipeline->filter.options);
}

static int finish_report(struct pipeline *pipeline, struct error *err)
{
	struct report *report = pipeline->report;
	bool has_content = pipeline->selected.samples || pipeline->selected.events;
	int rc = report->finish && has_content ? report->finish(report, err) : 0;

	report->destroy(report);
	if (rc == 0 && has_content)
		return output_close(&pipeline->out, err);
	output_abandon(&pipeline->out);
	return rc;
}

static int release_stuck(struct pipeline *pipeline)
{
	struct error err;

	return stuck_finish(&pipeline->stuck, &err) < 0 ? fail(&err) : EXIT_DONE;
}

/*
 * Samples and microseconds cannot be added, and the samples say more. Nor can spans be added to the
 * waits and holds within them.
 */
static int release_spans(struct pipeline *pipeline)
{
	CLEANUP(span_stacks_deinit) struct span_stacks spans = pipeline->span_stacks;
	struct error err;

	if (pipeline->received.samples && spans.has_spans)
		say("-f %s shows the samples alone; -f spans and -f perfetto show the spans too",
		    pipeline->format->name);
	if (pipeline->lock_view.left_out_any)
		say("-f %s leaves out the times of locks; -f locks and -f perfetto show them",
		    pipeline->format->name);
	if (pipeline->lock_view.added_any && spans.has_spans)
		say("-f %s shows the times of locks alone; -f spans and -f perfetto show the spans",
		    pipeline->format->name);
	if (pipeline->received.samples || pipeline->lock_view.added_any ||
	    span_stacks_drain(&spans, &pipeline->profile, &pipeline->filter.sink, &err) == 0)
		return EXIT_DONE;
	return fail(&err);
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

int pipeline_finish(struct pipeline *pipeline, bool source_failed)
{
	if (release_spans(pipeline) != EXIT_DONE)
		source_failed = true;
	if (pipeline->stuck.next && release_stuck(pipeline) != EXIT_DONE)
		source_failed = true;

	const struct sample_counts *selected = &pipeline->selected;
	bool is_empty =
		selected->samples ? selected->unread == selected->samples : !selected->events;
	int status = source_failed || is_empty ? EXIT_FAILED : EXIT_DONE;
	struct error err;

	notice_progress_end(&stderr_notices);
	filter_explain(&pipeline->filter, &stderr_notices);
	if (pipeline->saver && saver_close(pipeline->saver, &err) < 0)
		status = fail(&err);
	if (finish_report(pipeline, &err) < 0)
		status = fail(&err);
	if (!source_failed && is_empty)
		explain_emptiness(pipeline);
	if (pipeline->saw_deadlock && !pipeline->format->needs_waits)
		say("threads are deadlocked; `stackpmp locks` shows which");
	if (pipeline->saw_deadlock && pipeline->is_about_locks && status == EXIT_DONE)
		status = EXIT_DEADLOCK;
	filter_deinit(&pipeline->filter);
	lock_view_deinit(&pipeline->lock_view);
	stuck_deinit(&pipeline->stuck);
	rules_destroy(pipeline->rules);
	profile_deinit(&pipeline->profile);
	return status;
}
