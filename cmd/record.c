#include "cmd/record.h"

#include <inttypes.h>

#include "base/clock.h"
#include "capture/samplers.h"
#include "cmd/command.h"
#include "cmd/messages.h"
#include "cmd/snapshot.h"
#include "cmd/unwind_options.h"

#define DEFAULT_HZ 49

int set_record_hz(void *field, const char *value, struct error *err)
{
	if (set_positive(field, value, err) < 0 || *(uint32_t *)field > MAX_RECORD_HZ)
		return error_set(err, EINVAL, "'%s' is not a whole number from 1 to %d", value,
				 MAX_RECORD_HZ);
	return 0;
}

static int set_record_mode(void *field, const char *value, struct error *err)
{
	static const char *const names[] = {
		[RECORD_WALL] = "wall", [RECORD_CPU] = "cpu", [RECORD_OFFCPU] = "offcpu"
	};
	int mode = slice_index_in(slice_of(value), names, ARRAY_LEN(names));

	if (mode < 0)
		return error_set(err, EINVAL,
				 "unknown mode '%s'; choose among wall, cpu and offcpu", value);
	*(enum record_mode *)field = mode;
	return 0;
}

#define FIELD(name) offsetof(struct recorder_options, name)

static const struct option_spec specs[] = {
	{ "hz", 0, "N", set_record_hz, FIELD(hz), "samples of each thread a second (49)" },
	{ "mode", 0, "MODE", set_record_mode, FIELD(mode),
	  "wall (default): all the time; cpu: on a CPU; offcpu: the rest" },
	{ "no-stop", 0, NULL, set_flag, FIELD(no_stop),
	  "never stop a thread, even where perf is not allowed" },
	{ "kernel", 0, NULL, set_flag, FIELD(kernel_frames),
	  "put the kernel's frames on top of the stacks" },
	{ "queries", 0, "[=raw]", set_queries, FIELD(queries),
	  "each sample's connection and SQL; raw keeps the literals" },
	REFUSED_OPTION("iterations", 'i', "record has no snapshots; give --duration"),
	REFUSED_OPTION("interval", 's', "record has no snapshots; give --hz"),
	{ 0 },
};

static const struct option_group record_option_group = { .title = "Recording", .specs = specs };

static const char usage[] =
	"Usage: stackpmp record [-p PID | -b NAME] [OPTIONS]\n"
	"       stackpmp record [OPTIONS] -- COMMAND ARG...\n"
	"\n"
	"Samples every thread, on the CPU and off it, and then prints a report.\n"
	"-k FILE.pmp keeps the samples for other reports.\n";

static struct recording *recording_of(struct source *source)
{
	return CONTAINER_OF(source, struct recording, source);
}

static int open_recording(struct source *source)
{
	struct recording *recording = recording_of(source);
	struct error err;

	recording->options.kernel_frames =
		recording->options.kernel_frames && can_read_kernel_frames();
	recording->recorder = recorder_create(&source->watch->pids, &recording->options,
					      &source->pipeline->profile, &source->pipeline->sink);
	if (recorder_resume(recording->recorder, &err) < 0)
		return fail(&err);
	notice_progress(&stderr_notices, "recording; Ctrl-C prints the report");
	recording->cpu_at_start_ns = process_cpu_ns();
	return EXIT_DONE;
}

/* A running target counts from when it was attached, a moment before the watch began. */
static void set_end(struct recording *recording)
{
	const struct watch *watch = recording->source.watch;
	int64_t head_start_ns = watch->start_ns - recorder_stats(recording->recorder).resumed_ns;
	bool lasts_in_full = watch->end_ns - watch->start_ns == watch->duration_ns;

	recorder_set_end(recording->recorder,
			 watch->end_ns -
				 (lasts_in_full && !watch->child.process.pid ? head_start_ns : 0));
}

static enum watch_end step_recording(struct source *source)
{
	set_end(recording_of(source));
	recorder_step(recording_of(source)->recorder);
	return WATCH_GOES_ON;
}

static int64_t next_step(struct source *source)
{
	return recorder_deadline(recording_of(source)->recorder);
}

static void close_recording(struct source *source)
{
	struct recording *recording = recording_of(source);

	recording->cpu_ns = process_cpu_ns() - recording->cpu_at_start_ns;
	set_end(recording);
	recorder_pause(recording->recorder);
	recording->stats = recorder_stats(recording->recorder);
	recorder_destroy(recording->recorder);
	recording->recorder = NULL;
}

static void describe(struct source *source, struct buf *line)
{
	struct recording *recording = recording_of(source);
	const struct recorder_stats *stats = &recording->stats;
	int64_t elapsed_ns = watch_elapsed_ns(source->watch);

	if (recording->recorder) {
		recording->cpu_ns = process_cpu_ns() - recording->cpu_at_start_ns;
		recording->stats = recorder_stats(recording->recorder);
	}
	buf_format(line, "%" PRIu64 " sample%s in %s; %" PRIu64 " stopped", stats->weight,
		   plural(stats->weight), duration_format(elapsed_ns).text, stats->stops);
	if (stats->stops)
		buf_format(line, ", longest %s", duration_format(stats->longest_stop_ns).text);
	buf_format(line, "; %" PRIu64 " truncated", stats->truncated);
	if (stats->unread)
		buf_format(line, "; %" PRIu64 " unread", stats->unread);
	buf_format(line, "; %" PRIu64 " lost; %.1f%% of a core", stats->lost,
		   100.0 * (double)recording->cpu_ns / (double)elapsed_ns);
}

static void explain_no_result(struct source *source)
{
	say("no samples in %s: %s", duration_format(watch_elapsed_ns(source->watch)).text,
	    recording_of(source)->options.mode == RECORD_CPU
		    ? "no thread ran for long enough; try --mode wall or a higher --hz"
		    : "record for longer, or raise --hz");
}

struct recording recording_with(const struct recorder_options *options)
{
	return (struct recording){
		.source = { .open = open_recording,
			    .step = step_recording,
			    .deadline = next_step,
			    .close = close_recording,
			    .describe = describe,
			    .explain_no_result = explain_no_result,
			    .shows_progress = true },
		.options = with_all_samplers(*options),
	};
}

/* Better now than after a long recording. */
static int check_usage(const struct arguments *arguments, const struct pipeline_settings *settings,
		       const struct recorder_options *options, struct error *err)
{
	const struct report_format *format = settings->output.format;

	if (arguments->words.len > arguments->after_dashes)
		return error_set(err, EINVAL, "unexpected '%s'; give -p PID, -b NAME or -- COMMAND",
				 arguments->words.items[0]);
	if (format && format->needs_waits)
		return error_set(err, EINVAL, "record does not look at locks; stackpmp locks does");
	return options->queries ? 0 : pipeline_check_without_queries(settings, err);
}

static int run(int argc, char **argv)
{
	CLEANUP(pipeline_settings_deinit)
	struct pipeline_settings pipeline_settings = { .defers_report = true };
	CLEANUP(arguments_deinit) struct arguments arguments = { 0 };
	struct watch_settings watch_settings = { 0 };
	struct recorder_options options = { .hz = DEFAULT_HZ,
					    .unwinder = default_unwinder_options(),
					    .notices = &stderr_notices };
	const struct option_set sets[] = {
		WATCH_OPTION_SETS(&watch_settings),
		{ &record_option_group, &options },
		PIPELINE_OPTION_SETS(&pipeline_settings),
		{ &unwind_option_group, &options.unwinder },
		{ 0 },
	};
	struct error err;
	int rc = options_parse(argc, argv, usage, sets, &arguments, &err);

	if (rc == 0)
		rc = check_usage(&arguments, &pipeline_settings, &options, &err);
	if (rc == 0)
		rc = watch_check(&watch_settings, &arguments, &err);
	if (rc != 0)
		return rc < 0 ? fail_usage(&err) : EXIT_DONE;
	options.from_exec = arguments.after_dashes;
	options.follow_children = options.from_exec || target_is_family(&watch_settings.target);

	struct recording recording = recording_with(&options);

	return report_sources((struct source *[]){ &recording.source, NULL }, &watch_settings,
			      &arguments, &pipeline_settings);
}

const struct command record_command = { .name = "record",
					.synopsis = "[TARGET] [OPTIONS]",
					.purpose = "where the time goes, on and off CPU",
					.run = run };
