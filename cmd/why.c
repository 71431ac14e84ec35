#include "cmd/why.h"

#include "cmd/files.h"
#include "cmd/messages.h"
#include "cmd/snapshot.h"
#include "cmd/unwind_options.h"

static const char usage[] =
	"Usage: stackpmp why [-p PID | -b NAME] [OPTIONS]   who blocks whom, and what to do about it\n"
	"       stackpmp why [OPTIONS] FILE...              the same from a core or .pmp file\n"
	"\n"
	"It needs no login, takes no lock, and never runs the cure that it prints.\n"
	"The exit status is 3 if threads are deadlocked.\n";

static int run(int argc, char **argv)
{
	CLEANUP(pipeline_settings_deinit)
	struct pipeline_settings pipeline = { .default_format = report_format_named("why"),
					      .is_about_locks = true,
					      .explains_waits = true };
	CLEANUP(arguments_deinit) struct arguments files = { 0 };
	struct target_settings target = { .takes_backends = true };
	struct snapshot_settings snapshot = default_snapshot_settings();
	struct file_settings sources = default_file_settings();
	const struct option_set sets[] = {
		{ &target_option_group, &target },     { &snapshot_option_group, &snapshot },
		PIPELINE_OPTION_SETS(&pipeline),       { &unwind_option_group, &sources.unwinder },
		{ &core_option_group, &sources.core }, { 0 },
	};
	struct error err;
	int rc = options_parse(argc, argv, usage, sets, &files, &err);

	if (rc == 0)
		rc = check_one_source(&target, &files, &err);
	if (rc != 0)
		return rc < 0 ? fail_usage(&err) : EXIT_DONE;
	sources.goroutines = snapshot.goroutines;
	sources.queries = snapshot.queries;
	if (files.words.len)
		return files_run(&files, &sources, &pipeline);
	return snapshot_run(&snapshot, &target, &sources.unwinder, &pipeline);
}

const struct command why_command = { .name = "why",
				     .synopsis = "[TARGET | FILE]",
				     .purpose = "who blocks whom, and what to do about it",
				     .run = run };
