#include "cmd/child.h"

#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/oom.h"
#include "capture/process/loading.h"
#include "cmd/messages.h"

#define TERMINATION_PATIENCE_NS (2 * NS_PER_S)
#define EXIT_NOT_RUN 127

static int wait_for_release(void *unused, int socket)
{
	ssize_t count;
	char go;

	oom_restore();
	while ((count = read(socket, &go, sizeof(go))) < 0 && errno == EINTR)
		;
	return count == sizeof(go) ? 0 : EXIT_NOT_RUN;
}

int child_start_held(struct child *child, char *const *argv, struct error *err)
{
	const struct helper_plan plan = { .run = wait_for_release,
					  .argv = argv,
					  .keeps_all_fds = true,
					  .signals = HELPER_SIGNALS_INHERITED,
					  .outlives_us = true };

	*child = (struct child){ .program = argv[0] };
	return helper_start(&child->process, &plan, err);
}

int child_load(struct child *child, struct error *err)
{
	if (loading_seize(child->process.pid) < 0)
		return error_system(err, errno, "cannot hold %s until its libraries are loaded",
				    child->program);
	send(child->process.socket, "", 1, MSG_NOSIGNAL);
	child->is_loaded = loading_run(child->process.pid);

	int rc = helper_await_exec(&child->process, child->program, err);

	if (rc == 0 && !child->is_loaded)
		return error_set(err, ESRCH, "%s ended before it was loaded", child->program);
	return rc;
}

int child_release(struct child *child, struct error *err)
{
	if (child->is_loaded) {
		child->is_loaded = false;
		ptrace(PTRACE_DETACH, child->process.pid, NULL, NULL);
		return 0;
	}
	send(child->process.socket, "", 1, MSG_NOSIGNAL);
	return helper_await_exec(&child->process, child->program, err);
}

void child_end(struct child *child)
{
	struct helper *process = &child->process;

	if (!process->pid || child->is_loaded || process->socket >= 0) {
		helper_end(process);
	} else if (!helper_wait(process, 0)) {
		helper_signal(process, SIGTERM);
		if (!helper_wait(process, TERMINATION_PATIENCE_NS))
			say("%s (process %d) still runs after SIGTERM", child->program,
			    process->pid);
	} else if (WIFEXITED(process->status) && WEXITSTATUS(process->status)) {
		child->exit_status = WEXITSTATUS(process->status);
		say("%s exited with status %d", child->program, child->exit_status);
	} else if (WIFSIGNALED(process->status)) {
		int number = WTERMSIG(process->status);

		child->exit_status = 128 + number;
		if (number != SIGINT)
			say("%s ended by a signal: %s", child->program, strsignal(number));
	}
	*process = (struct helper){ 0 };
}
