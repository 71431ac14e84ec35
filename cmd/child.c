#include "cmd/child.h"

#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/oom.h"
#include "cmd/messages.h"
#include "unwind/code/loading.h"

#define TERMINATION_PATIENCE_NS (2 * NS_PER_S)
#define EXIT_NOT_RUN 127

static _Noreturn void run_when_released(int gate, char *const *argv)
{
	ssize_t count;
	char go;

	oom_restore();
	/* An ignored signal stays so across exec. */
	signal(SIGXFSZ, SIG_DFL);
	while ((count = read(gate, &go, sizeof(go))) < 0 && errno == EINTR)
		;
	if (count == sizeof(go)) {
		execvp(argv[0], argv);

		int failure = errno;

		send(gate, &failure, sizeof(failure), MSG_NOSIGNAL);
	}
	_exit(EXIT_NOT_RUN);
}

int child_start_held(struct child *child, char *const *argv, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_system(err, errno, "cannot start %s", argv[0]);

	AUTO_CLOSE int far_end = ends[1];
	pid_t pid = fork();
	int failure = errno;

	if (pid <= 0)
		close(ends[0]);
	if (pid < 0)
		return error_system(err, failure, "cannot start %s", argv[0]);
	if (pid == 0)
		run_when_released(far_end, argv);
	*child = (struct child){ pid, argv[0], ends[0] };
	return 0;
}

static void reap(struct child *child)
{
	while (waitpid(child->pid, NULL, 0) < 0 && errno == EINTR)
		;
	child->pid = 0;
}

static int hear_of_exec(struct child *child, struct error *err)
{
	AUTO_CLOSE int gate = child->gate;
	int failure = 0;

	child->gate = -1;
	/* The exec closes the far end. */
	while (recv(gate, &failure, sizeof(failure), 0) < 0 && errno == EINTR)
		;
	if (!failure)
		return 0;
	reap(child);
	return error_system(err, failure, "cannot run %s", child->program);
}

int child_load(struct child *child, struct error *err)
{
	if (loading_seize(child->pid) < 0)
		return error_system(err, errno, "cannot hold %s until its libraries are loaded",
				    child->program);
	send(child->gate, "", 1, MSG_NOSIGNAL);
	child->is_loaded = loading_run(child->pid);

	int rc = hear_of_exec(child, err);

	if (rc == 0 && !child->is_loaded)
		return error_set(err, ESRCH, "%s ended before it was loaded", child->program);
	return rc;
}

int child_release(struct child *child, struct error *err)
{
	if (child->is_loaded) {
		child->is_loaded = false;
		ptrace(PTRACE_DETACH, child->pid, NULL, NULL);
		return 0;
	}
	send(child->gate, "", 1, MSG_NOSIGNAL);
	return hear_of_exec(child, err);
}

static siginfo_t peek_at_end(const struct child *child)
{
	siginfo_t end = { 0 };

	waitid(P_PID, child->pid, &end, WEXITED | WNOHANG | WNOWAIT);
	return end;
}

bool child_has_exited(const struct child *child)
{
	return !child->pid || peek_at_end(child).si_pid;
}

static void terminate(struct child *child)
{
	int64_t deadline = monotonic_ns() + TERMINATION_PATIENCE_NS;

	kill(child->pid, SIGTERM);
	while (!child_has_exited(child) && monotonic_ns() < deadline)
		usleep(2000);
	if (child_has_exited(child))
		reap(child);
	else
		say("%s (process %d) still runs after SIGTERM", child->program, child->pid);
	child->pid = 0;
}

void child_end(struct child *child)
{
	if (!child->pid)
		return;
	if (child->is_loaded) {
		kill(child->pid, SIGKILL);
		reap(child);
		return;
	}
	if (child->gate >= 0) {
		/* Other children of ours may hold a copy of the socket. */
		shutdown(child->gate, SHUT_RDWR);
		close(child->gate);
		reap(child);
		return;
	}

	siginfo_t end = peek_at_end(child);

	if (!end.si_pid) {
		terminate(child);
		return;
	}
	if (end.si_code == CLD_EXITED && end.si_status)
		say("%s exited with status %d", child->program, end.si_status);
	else if (end.si_code != CLD_EXITED && end.si_status != SIGINT)
		say("%s ended by a signal: %s", child->program, strsignal(end.si_status));
	reap(child);
}
