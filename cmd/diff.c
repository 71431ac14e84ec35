#include "cmd/diff.h"

#include "cmd/file_source.h"
#include "cmd/messages.h"
#include "cmd/pipeline.h"
#include "cmd/unwind_options.h"
#include "summarize/diff.h"
#include "summarize/report/flame.h"

#define DEFAULT_TOP 10
#define FORMAT_NAMES "summary, flame, svg"

static const char usage[] =
	"Usage: stackpmp diff BEFORE AFTER [OPTIONS]\n"
	"\n"
	"Lists the functions and stacks whose share of the samples changed most between\n"
	"two files, or draws the changes as a flame graph. - is standard input.\n";

struct diff_settings {
	struct pipeline_settings pipeline;
	struct file_settings files;
	uint32_t top;
};

struct comparison {
	const struct diff_settings *settings;
	struct profile profile;
	struct rules *rules;
	struct sink received;	  /* before the filter */
	struct span_stacks spans; /* which count where a file has no samples */
	bool has_samples;
	struct filter filter;
	struct sink selected; /* behind it */
	struct diff diff;
	struct report *page; /* with -f flame */
	struct output out;
	bool has_stack;
};

static bool is_format(const struct output_settings *output, const char *name)
{
	return strcmp(output->format->name, name) == 0;
}

static int set_format(void *field, const char *value, struct error *err)
{
	const struct report_format **format = field;

	*format = report_format_named(value);
	return *format ? 0
		       : error_set(err, EINVAL, "unknown format '%s'; choose among " FORMAT_NAMES,
				   value);
}

static const struct option_spec own_specs[] = {
	{ "format", 'f', "FORMAT", set_format,
	  offsetof(struct diff_settings, pipeline.output.format),
	  "the report; the first is the default: " FORMAT_NAMES },
	{ "top", 0, "N", set_count, offsetof(struct diff_settings, top),
	  "list N changes of each kind (10; 0 lists all)" },
	{ 0 },
};

static const struct option_spec refused_specs[] = {
	REFUSED_OPTION("show-tids", 0, "diff compares shares; --group-by tid tells threads apart"),
	REFUSED_OPTION("save-samples", 'k', "diff has no samples of its own to save"),
	REFUSED_OPTION(
		"queries", 0,
		"files have the queries that they were saved with; --group-by query compares them"),
	REFUSED_OPTION("kernel", 0, "files have the kernel frames that they were saved with"),
	REFUSED_OPTION("no-stop", 0, "diff reads only files, and touches no process"),
	{ 0 },
};

static struct option_spec common_spec(const char *name)
{
	const struct option_spec *spec = output_option_group.specs;

	while (strcmp(spec->name, name) != 0)
		spec++;
	return *spec;
}

static int check_usage(const struct arguments *paths, struct output_settings *output,
		       struct error *err)
{
	if (paths->words.len != 2)
		return error_set(err, EINVAL, "diff needs two files, BEFORE and AFTER");
	if (strcmp(paths->words.items[0], "-") == 0 && strcmp(paths->words.items[1], "-") == 0)
		return error_set(err, EINVAL, "only one of the files can be standard input");
	VEC_FOR_EACH (path, &paths->words)
		if (is_same_file(strcmp(*path, "-") == 0 ? "/dev/stdin" : *path, output->path))
			return error_set(err, EINVAL, "%s is both read and written", *path);
	if (!output->format && output->path)
		output->format = report_format_of_file(output->path);
	if (!output->format)
		output->format = report_format_named("summary");
	if (!is_format(output, "summary") && !is_format(output, "flame") &&
	    !is_format(output, "svg"))
		return error_set(err, EINVAL, "diff has no %s format; choose among " FORMAT_NAMES,
				 output->format->name);
	return 0;
}

/* The rules need the frames that the filter may take away. */
static void receive(struct sink *sink, const struct sample *sample)
{
	struct comparison *c = CONTAINER_OF(sink, struct comparison, received);

	c->has_samples = true;
	if (!c->settings->pipeline.rules.no_idle || rules_idleness(c->rules, sample) == NOT_IDLE)
		sink_add(&c->filter.sink, sample);
}

static void end_received_snapshot(struct sink *sink, int64_t time_ns)
{
	sink_end_snapshot(&CONTAINER_OF(sink, struct comparison, received)->filter.sink, time_ns);
}

static void receive_event(struct sink *sink, const struct event *event)
{
	span_stacks_add(&CONTAINER_OF(sink, struct comparison, received)->spans, event);
}

static void add_selected(struct sink *sink, const struct sample *sample)
{
	struct comparison *c = CONTAINER_OF(sink, struct comparison, selected);

	c->has_stack |=
		sample->weight && profile_stack(&c->profile, sample->stack).end != STACK_UNREAD;
	sink_add(c->page ? c->page->sink : &c->diff.sink, sample);
}

/* Each file has a filter of its own, so that --from +10s counts from that file's start. */
static int read_side(struct comparison *c, enum diff_side side, struct error *err)
{
	const char *path = c->diff.names[side];
	bool only_stuck = c->settings->pipeline.rules.stuck;
	CLEANUP(stuck_deinit) struct stuck stuck;

	c->diff.side = side;
	c->has_stack = c->has_samples = false;
	c->spans = (struct span_stacks){ 0 };
	stuck_init(&stuck, &c->profile, &c->selected);
	filter_init(&c->filter, &c->profile, &c->settings->pipeline.filter,
		    only_stuck ? &stuck.sink : &c->selected);

	int rc = file_source_read(path, &c->settings->files, &c->profile, &c->received, err);

	notice_progress_end(&stderr_notices);
	if (rc == 0 && !c->has_samples)
		rc = span_stacks_drain(&c->spans, &c->profile, &c->filter.sink, err);
	span_stacks_deinit(&c->spans);
	if (rc == 0)
		filter_explain(&c->filter, &stderr_notices);
	filter_deinit(&c->filter);
	if (rc < 0)
		return rc;
	if (only_stuck && (rc = stuck_finish(&stuck, err)) < 0)
		return error_prefix(err, rc, "%s", path);
	return c->has_stack
		       ? 0
		       : error_set(err, ENODATA, "%s has no stack that matches the filters", path);
}

static int compare(struct comparison *c, struct error *err)
{
	const char *const *names = c->diff.names;
	int rc = read_side(c, DIFF_BEFORE, err);
	bool before_is_time = c->profile.origin.unit == UNIT_MICROSECONDS;

	if (rc < 0)
		return rc;
	if (c->page)
		flame_start_after(c->page, names[DIFF_BEFORE], names[DIFF_AFTER]);
	c->profile.origin = (struct origin){ 0 };
	rc = read_side(c, DIFF_AFTER, err);
	if (rc < 0)
		return rc;
	if (before_is_time != (c->profile.origin.unit == UNIT_MICROSECONDS))
		return error_set(err, EINVAL, "%s counts samples and %s microseconds",
				 names[before_is_time], names[!before_is_time]);
	if (c->page)
		return c->page->finish(c->page, err);
	if (is_format(&c->settings->pipeline.output, "svg"))
		diff_write_svg(&c->diff, &c->out);
	else
		diff_write_text(&c->diff, c->settings->top, &c->out);
	return 0;
}

static int write_comparison(const struct diff_settings *settings, char *const paths[2],
			    struct error *err)
{
	const struct output_settings *output = &settings->pipeline.output;
	struct report_options options = { output->frames.given ? output->frames.style
							       : FRAMES_FUNCTION };
	struct comparison c = { settings,
				.received = { receive, end_received_snapshot, receive_event },
				.selected = { add_selected } };
	int rc = output_open(&c.out, output->path, OUTPUT_REPLACE,
			     compression_of_name(output->path), err);

	if (rc < 0)
		return rc;
	profile_init(&c.profile);
	diff_init(&c.diff, &c.profile, options.style, paths[0], paths[1]);
	if (output->format == &flame_format)
		c.page = flame_format.create(&c.profile, &options, &c.out);
	c.rules = rules_create(&c.profile);
	rc = rule_settings_load(&settings->pipeline.rules, c.rules, err);
	if (rc == 0)
		rc = compare(&c, err);
	rules_destroy(c.rules);
	if (c.page)
		c.page->destroy(c.page);
	diff_deinit(&c.diff);
	profile_deinit(&c.profile);
	if (rc == 0)
		return output_close(&c.out, err);
	output_abandon(&c.out);
	return rc;
}

static void settings_deinit(struct diff_settings *settings)
{
	pipeline_settings_deinit(&settings->pipeline);
}

static int run(int argc, char **argv)
{
	CLEANUP(settings_deinit)
	struct diff_settings settings = { .files = default_file_settings(), .top = DEFAULT_TOP };
	CLEANUP(arguments_deinit) struct arguments paths = { 0 };
	const struct option_spec common_specs[] = {
		common_spec("frames"), common_spec("output"), common_spec("quiet"), { 0 }
	};
	const struct option_group own_group = { "Output", own_specs };
	const struct option_group common_group = { NULL, common_specs };
	const struct option_group refused_group = { NULL, refused_specs };
	const struct option_set sets[] = {
		{ &refused_group, &settings },
		{ &filter_option_group, &settings.pipeline.filter },
		{ &rule_option_group, &settings.pipeline.rules },
		{ &own_group, &settings },
		{ &common_group, &settings.pipeline.output },
		{ &unwind_option_group, &settings.files.unwinder },
		{ &core_option_group, &settings.files.core },
		{ 0 },
	};
	struct error err;
	int rc = options_parse(argc, argv, usage, sets, &paths, &err);

	if (rc == OPTIONS_ANSWERED)
		return EXIT_DONE;
	if (rc < 0 || check_usage(&paths, &settings.pipeline.output, &err) < 0)
		return fail_usage(&err);
	messages_set_quiet(settings.pipeline.output.quiet);
	return write_comparison(&settings, paths.words.items, &err) < 0 ? fail(&err) : EXIT_DONE;
}

const struct command diff_command = { "diff", "BEFORE AFTER", "what grew and what shrank", run };
