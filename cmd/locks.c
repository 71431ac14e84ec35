#include "cmd/locks.h"

#include "cmd/files.h"
#include "cmd/messages.h"
#include "cmd/snapshot.h"
#include "cmd/unwind_options.h"

struct locks_settings {
	bool keeps_idle;
	bool no_stop;
};

#define FIELD(name) offsetof(struct locks_settings, name)

static const struct option_spec specs[] = {
	{ "idle", 0, NULL, set_flag, FIELD(keeps_idle), "keep the waits of idle threads" },
	{ "no-stop", 0, NULL, set_flag, FIELD(no_stop),
	  "never stop a thread, whatever is lost by it" },
	{ 0 },
};

static const struct option_group locks_option_group = { "Locks", specs };

static const char usage[] =
	"Usage: stackpmp locks [-p PID | -b NAME] [OPTIONS]   who waits for whom, now\n"
	"       stackpmp locks [OPTIONS] FILE...              the same from a core or .pmp file\n"
	"\n"
	"The exit status is 3 if threads are deadlocked.\n";

static int run(int argc, char **argv)
{
	CLEANUP(pipeline_settings_deinit)
	struct pipeline_settings pipeline = { .default_format = report_format_named("locks"),
					      .is_about_locks = true };
	CLEANUP(arguments_deinit) struct arguments files = { 0 };
	struct locks_settings locks = { 0 };
	struct target_settings target = { 0 };
	struct snapshot_settings snapshot = default_snapshot_settings();
	struct file_settings sources = default_file_settings();
	const struct option_set sets[] = {
		{ &target_option_group, &target },     { &locks_option_group, &locks },
		PIPELINE_OPTION_SETS(&pipeline),       { &unwind_option_group, &sources.unwinder },
		{ &core_option_group, &sources.core }, { 0 },
	};
	struct error err;
	int rc = options_parse(argc, argv, usage, sets, &files, &err);

	if (rc != 0)
		return rc < 0 ? fail_usage(&err) : EXIT_DONE;
	if (check_one_source(&target, &files, &err) < 0)
		return fail_usage(&err);
	pipeline.locks.keeps_idle = locks.keeps_idle;
	snapshot.no_stop = locks.no_stop;
	if (files.words.len)
		return files_run(&files, &sources, &pipeline);
	return snapshot_run(&snapshot, &target, &sources.unwinder, &pipeline);
}

const struct command locks_command = { "locks", "[TARGET | FILE]",
				       "who waits, and who makes them wait", run };
