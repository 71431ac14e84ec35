#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/oom.h"
#include "cmd/command.h"
#include "cmd/compat.h"
#include "cmd/files.h"
#include "cmd/messages.h"
#include "cmd/snapshot.h"
#include "cmd/unwind_options.h"
#include "cmd/why.h"

static const struct command *const commands[] = {
	&why_command,	&top_command,	&record_command, &locks_command,
	&trace_command, &serve_command, &diff_command,	 NULL,
};

/* Completion takes a line that begins with the program's name for a command, hence the prompts. */
static const char examples[] =
	"Examples, as root. Without -p or -b, the target is MariaDB, MySQL or PostgreSQL.\n"
	"  $ stackpmp why                           it hangs: who blocks whom, and the cure\n"
	"  $ stackpmp -p 4711 -i 10                 ten snapshots of any process, summarized\n"
	"  $ stackpmp dump.txt --tids 4712,4713     some threads of a saved dump\n"
	"  $ stackpmp record -o slow.html           it is slow: a flame graph, until Ctrl-C\n"
	"  $ stackpmp serve --trigger stalled:10s   save the stall that happens at night\n"
	"\n";

static const char *add_usage(struct buf *text)
{
	buf_add_text(text, examples);
	buf_add_text(
		text,
		"Usage: stackpmp [-p PID | -b NAME] [OPTIONS]   what a process's threads are doing\n"
		"       stackpmp [OPTIONS] FILE...              the same from dumps; - is stdin\n");
	for (const struct command *const *command = commands; *command; command++)
		buf_format(text, "       stackpmp %s %-*s %s\n", (*command)->name,
			   29 - (int)strlen((*command)->name), (*command)->synopsis,
			   (*command)->purpose);
	buf_add_text(
		text,
		"\n"
		"Identical stacks are counted together, as pt-pmp does. Sleeping threads are read\n"
		"without being woken; a running one is stopped only as a last resort.\n"
		"Each command word has a --help of its own.\n");
	return buf_text(text);
}

static bool stdin_holds_data(void)
{
	int bytes = 0;

	return !isatty(STDIN_FILENO) && ioctl(STDIN_FILENO, FIONREAD, &bytes) == 0 && bytes > 0;
}

/* Without a command word: a snapshot, or a report of files. */
static int run_default_command(int argc, char **argv)
{
	CLEANUP(pipeline_settings_deinit) struct pipeline_settings pipeline = { 0 };
	CLEANUP(arguments_deinit) struct arguments files = { 0 };
	CLEANUP(buf_deinit) struct buf usage = { 0 };
	struct target_settings target = { 0 };
	struct snapshot_settings snapshot = default_snapshot_settings();
	struct file_settings sources = default_file_settings();
	const struct option_set sets[] = {
		{ &target_option_group, &target },     { &snapshot_option_group, &snapshot },
		PIPELINE_OPTION_SETS(&pipeline),       { &unwind_option_group, &sources.unwinder },
		{ &core_option_group, &sources.core }, { 0 },
	};
	CLEANUP(compat_deinit) struct compat compat = { sets, &target, &pipeline };
	struct error err;

	sources.unwinder.no_runtimes = called_as_pt_pmp(argv[0]);

	int rc = called_as_pt_pmp(argv[0])
			 ? compat_parse(&compat, argc, argv, add_usage(&usage), &files, &err)
			 : options_parse(argc, argv, add_usage(&usage), sets, &files, &err);

	if (rc != 0)
		return rc < 0 ? fail_usage(&err) : EXIT_DONE;
	if (check_one_source(&target, &files, &err) < 0)
		return fail_usage(&err);
	if (files.words.len) {
		pipeline.default_format = &summary_or_spans_format;
		sources.queries = snapshot.queries;
		sources.goroutines = snapshot.goroutines;
		return files_run(&files, &sources, &pipeline);
	}
	if (!target_is_given(&target) && !pipeline.output.quiet && stdin_holds_data())
		say("looking for a live server; to summarize stdin, run `stackpmp -`");
	return snapshot_run(&snapshot, &target, &sources.unwinder, &pipeline);
}

/* Undoes what a parent may have left us that would break later work. */
static void settle_in(void)
{
	/* An ignored SIGCHLD would make our children vanish before we wait for them. */
	signal(SIGCHLD, SIG_DFL);
	/* A write past the limit on file size should fail with a message. */
	signal(SIGXFSZ, SIG_IGN);
	/* No file of ours may take the number of a closed standard stream. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
	settle_in();
	oom_volunteer();
	if (called_as_pt_pmp(argv[0]))
		return run_default_command(argc, argv);
	for (const struct command *const *command = commands; argc > 1 && *command; command++)
		if (strcmp(argv[1], (*command)->name) == 0)
			return (*command)->run(argc - 1, argv + 1);
	return run_default_command(argc, argv);
}
