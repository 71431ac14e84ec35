#include "cmd/record.h"

#include <inttypes.h>

#include "base/clock.h"
#include "capture/process/kernel_stack.h"
#include "capture/record/recorder.h"
#include "cmd/backlog.h"
#include "cmd/messages.h"
#include "cmd/pipeline.h"
#include "cmd/unwind_options.h"
#include "cmd/watch.h"

#define DEFAULT_HZ 49
#define PROGRESS_INTERVAL_NS NS_PER_S
#define NO_QUERIES                                                                                 \
	"a recorded thread may be in its next statement by the time that its sample is read; "     \
	"take snapshots: stackpmp --queries -i 100 -s 0.1"

int set_record_hz(void *field, const char *value, struct error *err)
{
	if (set_positive(field, value, err) < 0 || *(uint32_t *)field > MAX_RECORD_HZ)
		return error_set(err, EINVAL, "'%s' is not a whole number from 1 to %d", value,
				 MAX_RECORD_HZ);
	return 0;
}

int set_record_mode(void *field, const char *value, struct error *err)
{
	static const char *const names[] = {
		[RECORD_WALL] = "wall", [RECORD_CPU] = "cpu", [RECORD_OFFCPU] = "offcpu"
	};

	for (size_t mode = 0; mode < ARRAY_LEN(names); mode++) {
		if (strcmp(value, names[mode]) == 0) {
			*(enum record_mode *)field = mode;
			return 0;
		}
	}
	return error_set(err, EINVAL, "unknown mode '%s'; choose among wall, cpu and offcpu",
			 value);
}

#define FIELD(name) offsetof(struct recorder_options, name)

static const struct option_spec specs[] = {
	{ "hz", 0, "N", set_record_hz, FIELD(hz), "samples of each thread a second (49)" },
	{ "mode", 0, "MODE", set_record_mode, FIELD(mode),
	  "wall (default): all the time; cpu: on a CPU; offcpu: the rest" },
	{ "no-stop", 0, NULL, set_flag, FIELD(no_stop),
	  "never stop a thread, even where perf is not allowed" },
	{ "kernel", 0, NULL, set_flag, FIELD(kernel_frames),
	  "put the kernel's frames on top of sleeping threads" },
	REFUSED_OPTION("queries", 0, NO_QUERIES),
	REFUSED_OPTION("iterations", 'i', "record has no snapshots; give --duration"),
	REFUSED_OPTION("interval", 's', "record has no snapshots; give --hz"),
	{ 0 },
};

static const struct option_group record_option_group = { "Recording", specs };

static const char usage[] =
	"Usage: stackpmp record [-p PID | -b NAME] [OPTIONS]\n"
	"       stackpmp record [OPTIONS] -- COMMAND ARG...\n"
	"\n"
	"Samples every thread, on the CPU and off it, and then prints a report.\n"
	"-k FILE.pmp keeps the samples for other reports.\n";

struct recording {
	struct watch watch;
	struct backlog backlog;
	struct recorder *recorder;
	int64_t elapsed_ns;
	int64_t cpu_at_start_ns, cpu_ns; /* our own */
	struct recorder_stats stats;
};

static void take_stock(struct recording *recording)
{
	const struct watch *watch = &recording->watch;

	recording->elapsed_ns = MAX(MIN(monotonic_ns(), watch->end_ns) - watch->start_ns, 1);
	recording->cpu_ns = process_cpu_ns() - recording->cpu_at_start_ns;
	recording->stats = recorder_stats(recording->recorder);
}

static const char *describe(const struct recording *recording, struct buf *line)
{
	const struct recorder_stats *stats = &recording->stats;

	buf_format(line, "%" PRIu64 " sample%s in %s; %" PRIu64 " stopped", stats->weight,
		   plural(stats->weight), duration_format(recording->elapsed_ns).text,
		   stats->stops);
	if (stats->stops)
		buf_format(line, ", longest %s", duration_format(stats->longest_stop_ns).text);
	buf_format(line, "; %" PRIu64 " truncated", stats->truncated);
	if (stats->unread)
		buf_format(line, "; %" PRIu64 " unread", stats->unread);
	buf_format(line, "; %" PRIu64 " lost; %.1f%% of a core", stats->lost,
		   100.0 * (double)recording->cpu_ns / (double)recording->elapsed_ns);
	return buf_text(line);
}

/* A running target counts from when it was attached, a moment before the watch began. */
static int64_t end_of(const struct recording *recording)
{
	const struct watch *watch = &recording->watch;

	if (watch->child.pid || watch->end_ns == NO_DEADLINE)
		return watch->end_ns;
	return recorder_stats(recording->recorder).resumed_ns + watch->duration_ns;
}

static void sample_until_over(struct recording *recording)
{
	int64_t shown_ns = monotonic_ns();

	notice_progress(&stderr_notices, "recording; Ctrl-C prints the report");
	recording->cpu_at_start_ns = process_cpu_ns();
	recorder_set_end(recording->recorder, end_of(recording));
	while (watch_wait(&recording->watch, NULL, 0, recorder_deadline(recording->recorder))) {
		recorder_step(recording->recorder);
		if (recorder_has_grown(recording->recorder)) {
			backlog_forget(&recording->backlog);
			recorder_forget(recording->recorder);
		}
		if (monotonic_ns() - shown_ns >= PROGRESS_INTERVAL_NS) {
			CLEANUP(buf_deinit) struct buf line = { 0 };

			shown_ns = monotonic_ns();
			take_stock(recording);
			notice_progress(&stderr_notices, "%s", describe(recording, &line));
		}
	}
	take_stock(recording);
	recorder_pause(recording->recorder);
	recording->stats = recorder_stats(recording->recorder);
}

/* Says what went wrong, and returns whether that makes the run a failure. */
static bool record(struct recording *recording, struct recorder_options *options)
{
	struct watch *watch = &recording->watch;
	struct backlog *backlog = &recording->backlog;
	struct error err;

	if (options->kernel_frames && kernel_stack_check(&err) < 0) {
		say("no kernel frames: %s", err.message);
		options->kernel_frames = false;
	}
	recording->recorder =
		recorder_create(&watch->pids, options, &backlog->profile, &backlog->sink);
	if (recorder_resume(recording->recorder, &err) < 0 || watch_start(watch, &err) < 0)
		return fail(&err);
	sample_until_over(recording);
	if (watch->end == WATCH_TARGET_EXITED && !watch->child.pid)
		say("the process%s exited", watch->pids.list.len == 1 ? " has" : "es have");
	if (recording->stats.weight)
		return false;
	say("no samples in %s: %s", duration_format(recording->elapsed_ns).text,
	    options->mode == RECORD_CPU
		    ? "no thread ran for long enough; try --mode wall or a higher --hz"
		    : "record for longer, or raise --hz");
	return true;
}

/* Better now than after a long recording. */
static int check_usage(const struct arguments *arguments, const struct pipeline_settings *settings,
		       struct error *err)
{
	const struct report_format *format = settings->output.format;

	if (arguments->words.len > arguments->after_dashes)
		return error_set(err, EINVAL, "unexpected '%s'; give -p PID, -b NAME or -- COMMAND",
				 arguments->words.items[0]);
	if (settings->filter.group_by == GROUP_QUERY)
		return error_set(err, EINVAL, "--group-by query: " NO_QUERIES);
	if (format && format->needs_waits)
		return error_set(err, EINVAL, "record does not look at locks; stackpmp locks does");
	return 0;
}

/* The backlog saves the samples, in the pipeline's place. */
static int open_files(struct recording *recording, struct pipeline *pipeline,
		      struct pipeline_settings *settings, struct error *err)
{
	const char *save_path = settings->output.save_path;

	settings->output.save_path = NULL;

	int rc = pipeline_open(pipeline, settings, err);

	if (rc < 0)
		return rc;
	if (is_same_file(settings->output.path, save_path))
		rc = error_set(err, EINVAL, "-o and -k name the same file, %s", save_path);
	else
		rc = backlog_open(&recording->backlog, save_path, err);
	if (rc < 0)
		pipeline_finish(pipeline, true);
	return rc;
}

static int run(int argc, char **argv)
{
	CLEANUP(pipeline_settings_deinit) struct pipeline_settings pipeline_settings = { 0 };
	CLEANUP(arguments_deinit) struct arguments arguments = { 0 };
	CLEANUP(buf_deinit) struct buf line = { 0 };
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
	struct recording recording = { 0 };
	struct pipeline pipeline;
	struct error err;
	int rc = options_parse(argc, argv, usage, sets, &arguments, &err);

	if (rc == 0)
		rc = check_usage(&arguments, &pipeline_settings, &err);
	if (rc == 0)
		rc = watch_check(&watch_settings, &arguments, &err);
	if (rc != 0)
		return rc < 0 ? fail_usage(&err) : EXIT_DONE;
	if (open_files(&recording, &pipeline, &pipeline_settings, &err) < 0)
		return fail(&err);
	pipeline.report_options.live_time_ns = wall_clock_ns();
	options.from_exec = arguments.after_dashes;
	options.follow_children = options.from_exec || watch_settings.target.all;

	bool failed = watch_open(&recording.watch, &watch_settings, &arguments) != EXIT_DONE ||
		      record(&recording, &options);

	recorder_destroy(recording.recorder);
	watch_close(&recording.watch);
	failed |= backlog_close(&recording.backlog, &pipeline.profile, &pipeline.sink) != EXIT_DONE;

	int status = pipeline_finish(&pipeline, failed);

	if (recording.stats.weight)
		say_status("%s", describe(&recording, &line));
	return status;
}

const struct command record_command = { "record", "[TARGET] [OPTIONS]",
					"where the time goes, on and off CPU", run };
