/* `stackpmp trace`: function calls and USDT probes, timed. */
#include <inttypes.h>

#include "capture/bpf/probes/span_tracer.h"
#include "cmd/command.h"
#include "cmd/messages.h"
#include "cmd/record.h"
#include "cmd/unwind_options.h"

struct trace_settings {
	struct texts groups, files, modules;
	bool lists;
	uint32_t hz;
	struct probes probes;
	struct span_tracer_options tracer;
	struct watch_settings watch;
	struct pipeline_settings pipeline;
};

static void settings_deinit(struct trace_settings *settings)
{
	VEC_FREE(&settings->groups.list);
	VEC_FREE(&settings->files.list);
	VEC_FREE(&settings->modules.list);
	pipeline_settings_deinit(&settings->pipeline);
#if WITH_BPF
	probes_deinit(&settings->probes);
#endif
}

#define FIELD(name) offsetof(struct trace_settings, name)

static const struct option_spec specs[] = {
	{ "group", 'g', "GROUP", add_text, FIELD(groups),
	  "add a group of probes: mariadb, mysql, postgresql, python, ruby, ..." },
	{ "probes", 0, "FILE", add_text, FIELD(files), "read probes and groups from a file" },
	{ "module", 0, "PATH", add_text, FIELD(modules),
	  "also probe a library that is loaded later" },
	{ "list", 0, NULL, set_flag, FIELD(lists),
	  "only list what can be probed: everything, or what the PROBEs match" },
	{ "slower-than", 0, "TIME", set_duration, FIELD(tracer.slower_than_ns),
	  "keep only spans that took at least TIME, such as 10ms" },
	{ "stacks", 0, NULL, set_flag, FIELD(tracer.stacks), "add the caller's stack" },
	{ "sched", 0, NULL, set_flag, FIELD(tracer.sched),
	  "add when each thread ran, and on which core" },
	{ "hz", 0, "N", set_record_hz, FIELD(hz), "also sample each thread N times a second" },
	{ 0 },
};

static const struct option_group trace_option_group = { .title = "Tracing", .specs = specs };

static const char usage[] =
	"Usage: stackpmp trace [-p PID | -b NAME] [OPTIONS] PROBE...\n"
	"       stackpmp trace [OPTIONS] PROBE... -- COMMAND ARG...\n"
	"\n"
	"Times every call of a function, and then prints a report. A PROBE is one argument:\n"
	"\n"
	"  FUNCTION[@LIBRARY] [FIELD...]      a span from entry to return; may be a glob\n"
	"  usdt:[PROVIDER:]NAME [FIELD...]    an instant\n"
	"  usdt:BEGIN..END [FIELD...]         a span between two probes\n"
	"\n"
	"A FIELD is NAME=argN[:int|int32|hex|str], counted from arg0:\n"
	"\n"
	"  stackpmp trace -b mariadbd 'dispatch_command query=arg2:str' --slower-than 10ms\n";

#if WITH_BPF

struct tracing {
	struct source source;
	const struct span_tracer_options *options;
	struct span_tracer *tracer;
	struct span_tracer_stats stats;
};

/* The user's own come first, because the first probe of a function decides its fields. */
static int read_probes(const struct trace_settings *settings, const struct arguments *arguments,
		       struct probes *probes, struct error *err)
{
	const char *const *files = settings->files.list.items;
	size_t file_count = settings->files.list.len;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < arguments->words.len - arguments->after_dashes; i++)
		rc = probes_add(probes, slice_of(arguments->words.items[i]), err);
	if (rc == 0)
		rc = probes_add_group(probes, NULL, files, file_count, err);
	VEC_FOR_EACH (list, &settings->groups.list) {
		for (struct slice rest = slice_of(*list); rc == 0 && rest.len;) {
			struct slice name = slice_take_until(&rest, ',');
			AUTO_FREE char *group = must_strndup(name.ptr, name.len);

			rc = probes_add_group(probes, group, files, file_count, err);
			if (rc == 0 && slice_is(name, "python-calls"))
				say("hint: Python 3.11 fires the probes of python-calls for most calls only while the program has set sys.setprofile(); snapshots show its frames without that");
		}
	}
	if (rc < 0 || probes->list.len)
		return rc;
	if (settings->lists)
		return probes_add(probes, slice_of("*"), err);
	return error_set(err, EINVAL, "give a PROBE or -g GROUP; --list shows what can be probed");
}

static int list(const struct trace_settings *settings, const struct arguments *arguments)
{
	const char *path = settings->pipeline.output.path;
	struct output out;
	struct watch watch;
	struct error err;

	if (output_open(&out, path, OUTPUT_REPLACE, COMPRESSION_NONE, &err) < 0)
		return fail(&err);

	int status = watch_open(&watch, &settings->watch, arguments);

	if (status == EXIT_DONE)
		status = watch_load_command(&watch);
	if (status == EXIT_DONE &&
	    span_tracer_list(&watch.pids, &settings->tracer, &out.buf, &err) < 0)
		status = fail(&err);
	watch_close(&watch);
	if (status == EXIT_DONE)
		return output_close(&out, &err) < 0 ? fail(&err) : EXIT_DONE;
	output_abandon(&out);
	return status;
}

static struct tracing *tracing_of(struct source *source)
{
	return CONTAINER_OF(source, struct tracing, source);
}

static int attach_probes(struct source *source)
{
	struct tracing *tracing = tracing_of(source);
	struct error err;

	if (watch_load_command(source->watch) != EXIT_DONE)
		return EXIT_FAILED;
	if (span_tracer_open(&source->watch->pids, tracing->options, &source->pipeline->profile,
			     &tracing->tracer, &err) < 0)
		return fail(&err);

	size_t count = span_tracer_stats(tracing->tracer).probes;

	say_status("tracing at %zu place%s", count, plural(count));
	source->poll = (struct pollfd){ .fd = span_tracer_fd(tracing->tracer), .events = POLLIN };
	return EXIT_DONE;
}

static enum watch_end drain_probes(struct source *source)
{
	struct tracing *tracing = tracing_of(source);

	span_tracer_drain(tracing->tracer, &source->pipeline->sink);
	sink_flush(&source->pipeline->sink);
	tracing->stats = span_tracer_stats(tracing->tracer);
	return WATCH_GOES_ON;
}

static int64_t next_drain(struct source *source)
{
	return monotonic_ns() + SPAN_TRACER_DRAIN_INTERVAL_NS;
}

static void remove_probes(struct source *source)
{
	struct tracing *tracing = tracing_of(source);

	if (!tracing->tracer)
		return;
	span_tracer_stop(tracing->tracer, &source->pipeline->sink);
	tracing->stats = span_tracer_stats(tracing->tracer);
	span_tracer_close(tracing->tracer);
}

static void describe(struct source *source, struct buf *line)
{
	const struct span_tracer_stats *stats = &tracing_of(source)->stats;

	buf_format(line, "%" PRIu64 " span%s", stats->spans, plural(stats->spans));
	if (stats->instants)
		buf_format(line, " and %" PRIu64 " instant%s", stats->instants,
			   plural(stats->instants));
	buf_format(line, " in %s; %" PRIu64 " lost",
		   duration_format(watch_elapsed_ns(source->watch)).text, stats->lost);
}

static void explain_no_result(struct source *source)
{
	int64_t least_ns = tracing_of(source)->options->slower_than_ns;
	int64_t elapsed_ns = watch_elapsed_ns(source->watch);

	if (least_ns)
		say("no span of %s or more in %s", duration_format(least_ns).text,
		    duration_format(elapsed_ns).text);
	else
		say("no probe was hit in %s; a call that the compiler inlined passes none",
		    duration_format(elapsed_ns).text);
}

static int run_with(struct trace_settings *settings, const struct arguments *arguments)
{
	struct error err;
	int rc = read_probes(settings, arguments, &settings->probes, &err);

	if (rc < 0)
		return rc == -EINVAL ? fail_usage(&err) : fail(&err);
	settings->tracer.probes = &settings->probes;
	settings->tracer.modules = settings->modules.list.items;
	settings->tracer.module_count = settings->modules.list.len;
	settings->tracer.is_whole_family = target_is_family(&settings->watch.target) &&
					   !settings->watch.target.cgroup &&
					   !arguments->after_dashes;
	settings->tracer.follow_children =
		target_is_family(&settings->watch.target) || arguments->after_dashes;
	if (settings->lists)
		return list(settings, arguments);

	struct tracing tracing = {
		.source = { .open = attach_probes,
			    .step = drain_probes,
			    .deadline = next_drain,
			    .close = remove_probes,
			    .describe = describe,
			    .explain_no_result = explain_no_result,
			    .shows_progress = true },
		.options = &settings->tracer,
	};
	struct recording recording = recording_with(
		&(struct recorder_options){ .hz = settings->hz,
					    .no_stop = true,
					    .follow_children = settings->tracer.follow_children,
					    .unwinder = settings->tracer.unwinder,
					    .notices = &stderr_notices });
	struct source *sources[] = { &tracing.source, settings->hz ? &recording.source : NULL,
				     NULL };

	return report_sources(sources, &settings->watch, arguments, &settings->pipeline);
}

#else

static int run_with(struct trace_settings *settings, const struct arguments *arguments)
{
	say("trace needs BPF, and this stackpmp was built with BPF=0; build it with clang and libbpf");
	return EXIT_FAILED;
}

#endif

static int run(int argc, char **argv)
{
	CLEANUP(arguments_deinit) struct arguments arguments = { 0 };
	CLEANUP(settings_deinit)
	struct trace_settings settings = {
		.tracer = { .unwinder = default_unwinder_options(), .notices = &stderr_notices },
		.pipeline.default_format = report_format_named("spans"),
	};
	const struct option_set sets[] = {
		WATCH_OPTION_SETS(&settings.watch),
		{ &trace_option_group, &settings },
		PIPELINE_OPTION_SETS(&settings.pipeline),
		{ &unwind_option_group, &settings.tracer.unwinder },
		{ 0 },
	};
	struct error err;
	int rc = options_parse(argc, argv, usage, sets, &arguments, &err);

	if (rc == 0)
		rc = watch_check(&settings.watch, &arguments, &err);
	if (rc != 0)
		return rc < 0 ? fail_usage(&err) : EXIT_DONE;
	return run_with(&settings, &arguments);
}

const struct command trace_command = { .name = "trace",
				       .synopsis = "[TARGET] PROBE...",
				       .purpose = "function calls and USDT probes, timed",
				       .run = run };
