#include "cmd/serve/saving/on_save.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/slice.h"
#include "cmd/messages.h"

#define MAX_RUNNING 16
#define LAST_WAIT_NS (5 * NS_PER_S)
#define USUAL_PATH "/bin:/usr/bin"

static bool is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

int on_save_check(const char *program, struct error *err)
{
	bool is_path = strchr(program, '/');
	bool is_found = is_path && is_program(program);

	for (struct slice rest = slice_of(getenv("PATH") ?: USUAL_PATH);
	     !is_path && !is_found && rest.len;) {
		struct slice folder = slice_take_until(&rest, ':');
		AUTO_FREE char *path =
			must_format("%.*s%s%s", SLICE_ARGS(folder), folder.len ? "/" : "", program);

		is_found = is_program(path);
	}
	if (is_found)
		return 0;
	return error_set(err, ENOENT, "--on-save: '%s' is no program that can be run%s", program,
			 strchr(program, ' ') ? "; put a command with arguments in a script" : "");
}

/* The unit's capabilities are for reading the target, and an exec would pass them on. */
static int drop_capabilities(void *no_context, int socket)
{
	prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	return 0;
}

void on_save_run(struct on_save *on_save, const char *path)
{
	AUTO_FREE char *argument = must_format("%s%s", path[0] == '-' ? "./" : "", path);
	char *const argv[] = { (char *)on_save->program, argument, NULL };
	const struct helper_plan plan = { .run = drop_capabilities,
					  .argv = argv,
					  .output_fds = (int[]){ STDERR_FILENO, STDERR_FILENO },
					  .signals = HELPER_SIGNALS_DEFAULT,
					  .outlives_us = true };
	struct helper process;
	struct error err;

	if (!on_save->program)
		return;
	if ((on_save->running.len == MAX_RUNNING
		     ? error_set(&err, EAGAIN, "%d earlier runs have not ended", MAX_RUNNING)
		     : helper_start(&process, &plan, &err)) < 0) {
		say("--on-save: not run for %s: %s", path, err.message);
		on_save->failed++;
		return;
	}
	VEC_PUSH(&on_save->running, process);
}

static void note_end(struct on_save *on_save, struct helper *process)
{
	int status = process->status;
	struct error err;

	if (helper_await_exec(process, on_save->program, &err) < 0)
		say("--on-save: %s", err.message);
	else if (WIFSIGNALED(status))
		say("--on-save: %s ended by signal %d", on_save->program, WTERMSIG(status));
	else if (status)
		say("--on-save: %s exited with status %d", on_save->program, WEXITSTATUS(status));
	on_save->failed += status != 0;
	helper_end(process);
}

void on_save_poll(struct on_save *on_save)
{
	size_t kept = 0;

	VEC_FOR_EACH (process, &on_save->running) {
		if (helper_wait(process, 0))
			note_end(on_save, process);
		else
			on_save->running.items[kept++] = *process;
	}
	on_save->running.len = kept;
}

void on_save_finish(struct on_save *on_save)
{
	int64_t deadline_ns = monotonic_ns() + LAST_WAIT_NS;

	VEC_FOR_EACH (process, &on_save->running)
		helper_wait(process, MAX(deadline_ns - monotonic_ns(), 0));
	on_save_poll(on_save);
	if (on_save->running.len)
		say("--on-save: %s is left running", on_save->program);
	VEC_FREE(&on_save->running);
}
