/* `stackpmp diff BEFORE AFTER`: what grew and what shrank. */
#include "cmd/command.h"
#include "cmd/files.h"
#include "cmd/messages.h"
#include "cmd/snapshot.h"
#include "cmd/unwind_options.h"

#define DEFAULT_TOP 10
#define FORMAT_NAMES "summary, flame, svg"

enum measure { MEASURE_SAMPLES, MEASURE_TIME, MEASURE_HOLDS };

static const char usage[] =
	"Usage: stackpmp diff BEFORE AFTER [OPTIONS]\n"
	"\n"
	"Lists the statements, functions and stacks that changed most between two files,\n"
	"or draws the changes as a flame graph. - is standard input.\n";

static int set_format(void *field, const char *value, struct error *err)
{
	const struct report_format **format = field;

	*format = report_format_named(value);
	return *format ? 0
		       : error_set(err, EINVAL, "unknown format '%s'; choose among " FORMAT_NAMES,
				   value);
}

static const struct option_spec own_specs[] = {
	{ "format", 'f', "FORMAT", set_format, offsetof(struct pipeline_settings, output.format),
	  "the report; the first is the default: " FORMAT_NAMES },
	{ "top", 0, "N", set_count, offsetof(struct pipeline_settings, top),
	  "list N changes of each kind (10; 0 lists all)" },
	{ 0 },
};

static const struct option_spec file_specs[] = {
	{ "queries", 0, "[=raw]", set_queries, offsetof(struct file_settings, queries),
	  "mask the files' statements, and read those of cores; raw keeps the literals" },
	{ 0 },
};

static const struct option_spec refused_specs[] = {
	REFUSED_OPTION("show-tids", 0, "diff compares shares; --group-by tid tells threads apart"),
	REFUSED_OPTION("save-samples", 'k', "diff has no samples of its own to save"),
	REFUSED_OPTION("kernel", 0, "files have the kernel frames that they were saved with"),
	REFUSED_OPTION("no-stop", 0, "diff reads only files, and touches no process"),
	{ 0 },
};

static int check_usage(const struct arguments *paths, const struct pipeline_settings *settings,
		       struct error *err)
{
	const struct report_format *format = pipeline_format(settings);

	if (paths->words.len != 2)
		return error_set(err, EINVAL, "diff needs two files, BEFORE and AFTER");
	if (strcmp(paths->words.items[0], "-") == 0 && strcmp(paths->words.items[1], "-") == 0)
		return error_set(err, EINVAL, "only one of the files can be standard input");
	if (!format->create_comparison)
		return error_set(err, EINVAL, "diff has no %s format; choose among " FORMAT_NAMES,
				 format->name);
	return files_check_not_written(paths, &settings->output, err);
}

/*
 * The stages begin anew for each file, so that --from +10s counts from that file's start. Sets
 * `measure` to what its weights are.
 */
static int read_side(struct pipeline *pipeline, const char *path, const struct file_settings *files,
		     enum measure *measure)
{
	struct error err;

	pipeline->profile.origin = (struct origin){ 0 };
	if (file_read(path, files, &pipeline->profile, &pipeline->sink, &err) < 0)
		return fail(&err);

	bool has_holds = pipeline->lock_view.added_holds;
	int status = pipeline_end_input(pipeline, path);

	*measure = has_holds						? MEASURE_HOLDS
		   : pipeline->profile.origin.unit == UNIT_MICROSECONDS ? MEASURE_TIME
									: MEASURE_SAMPLES;
	return status;
}

static int compare(struct pipeline *pipeline, const struct file_settings *files)
{
	const char *const *names = pipeline->settings->compared_names;
	enum measure before = MEASURE_SAMPLES, after = MEASURE_SAMPLES;

	if (read_side(pipeline, names[0], files, &before) != EXIT_DONE)
		return EXIT_FAILED;
	pipeline->report->start_after(pipeline->report);
	if (read_side(pipeline, names[1], files, &after) != EXIT_DONE)
		return EXIT_FAILED;
	if (before == after)
		return EXIT_DONE;
	if (MIN(before, after) == MEASURE_SAMPLES)
		say("%s counts samples and %s microseconds", names[before > after],
		    names[before < after]);
	else
		say("%s has how long locks were held, and %s other times", names[before < after],
		    names[before > after]);
	return EXIT_FAILED;
}

static int run(int argc, char **argv)
{
	CLEANUP(pipeline_settings_deinit)
	struct pipeline_settings settings = { .top = DEFAULT_TOP };
	CLEANUP(arguments_deinit) struct arguments paths = { 0 };
	struct file_settings files = default_file_settings();
	const struct option_spec common_specs[] = {
		*option_in_group(&output_option_group, "frames"),
		*option_in_group(&output_option_group, "output"),
		*option_in_group(&output_option_group, "quiet"),
		{ 0 },
	};
	const struct option_set sets[] = {
		{ &(struct option_group){ .specs = refused_specs }, &settings },
		{ &(struct option_group){ .title = "Statements", .specs = file_specs }, &files },
		{ &filter_option_group, &settings.filter },
		{ &rule_option_group, &settings.rules },
		{ &(struct option_group){ .title = "Output", .specs = own_specs }, &settings },
		{ &(struct option_group){ .specs = common_specs }, &settings.output },
		{ &unwind_option_group, &files.unwinder },
		{ &core_option_group, &files.core },
		{ 0 },
	};
	struct pipeline pipeline;
	struct error err;
	int rc = options_parse(argc, argv, usage, sets, &paths, &err);

	if (rc == OPTIONS_ANSWERED)
		return EXIT_DONE;
	if (rc < 0 || check_usage(&paths, &settings, &err) < 0)
		return fail_usage(&err);
	memcpy(settings.compared_names, paths.words.items, sizeof(settings.compared_names));
	if (pipeline_open(&pipeline, &settings, &err) < 0)
		return fail(&err);
	return pipeline_finish(&pipeline, compare(&pipeline, &files) != EXIT_DONE);
}

const struct command diff_command = { .name = "diff",
				      .synopsis = "BEFORE AFTER",
				      .purpose = "what grew and what shrank",
				      .run = run };
