/* The caller may have threads, so all that runs after fork() is async-signal-safe. */
#include "capture/process/gdb_run.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "capture/process/task.h"

/* gdb detaches on SIGTERM, but does not look for it while it reads debug information. */
#define GRACE_NS (250 * NS_PER_MS)
#define NO_DEADLINE INT64_MAX

/* In memory that the three processes share. */
struct report {
	struct gdb_outcome outcome;
	pid_t gdb;
	bool finished;
};

static void die_with_parent(pid_t parent, int signal_number)
{
	if (prctl(PR_SET_PDEATHSIG, signal_number) < 0 || getppid() != parent)
		_exit(1);
}

static bool redirect(const struct gdb_run *run)
{
	/* Any of them may be 0, 1 or 2 itself, if we were started with those closed. */
	int fds[] = { open("/dev/null", O_RDONLY | O_CLOEXEC), run->stdout_fd, run->stderr_fd };

	for (size_t i = 0; i < ARRAY_LEN(fds); i++)
		if (fds[i] < 0 || (fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, ARRAY_LEN(fds))) < 0)
			return false;
	for (size_t i = 0; i < ARRAY_LEN(fds); i++)
		if (dup2(fds[i], i) < 0)
			return false;
	return true;
}

static _Noreturn void become_gdb(const struct gdb_run *run, pid_t supervisor, struct report *report)
{
	sigset_t none;

	report->gdb = getpid();
	die_with_parent(supervisor, SIGKILL);
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (redirect(run))
		execvpe(run->argv[0], run->argv, run->environment);
	report->outcome.start_failure = errno;
	_exit(1);
}

enum wait_end { GDB_ENDED, TIME_IS_UP, TOLD_TO_END };

static enum wait_end wait_for_gdb(pid_t gdb, int64_t deadline_ns, int *status)
{
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGCHLD);
	sigaddset(&wanted, SIGTERM);
	while (waitpid(gdb, status, WNOHANG) == 0) {
		int64_t left_ns = deadline_ns - monotonic_ns();

		if (left_ns <= 0)
			return TIME_IS_UP;

		struct timespec left = timespec_from_ns(left_ns);

		if (sigtimedwait(&wanted, NULL, &left) == SIGTERM)
			return TOLD_TO_END;
	}
	return GDB_ENDED;
}

static void end_gdb(pid_t gdb, int *status)
{
	kill(gdb, SIGTERM);
	if (wait_for_gdb(gdb, monotonic_ns() + GRACE_NS, status) == GDB_ENDED)
		return;
	kill(gdb, SIGKILL);
	waitpid(gdb, status, 0);
}

/* All signals are blocked. */
static _Noreturn void supervise(const struct gdb_run *run, pid_t caller, bool target_was_stopped,
				struct report *report)
{
	struct gdb_outcome *outcome = &report->outcome;
	int64_t now_ns = monotonic_ns();
	bool has_limit = run->time_limit_ns > 0 && run->time_limit_ns < NO_DEADLINE - now_ns;
	pid_t self = getpid();

	setsid();
	die_with_parent(caller, SIGTERM);
	signal(SIGCHLD, SIG_DFL);

	pid_t gdb = fork();

	if (gdb == 0)
		become_gdb(run, self, report);
	if (gdb < 0) {
		outcome->start_failure = errno;
	} else {
		enum wait_end end =
			wait_for_gdb(gdb, has_limit ? now_ns + run->time_limit_ns : NO_DEADLINE,
				     &outcome->status);

		if (end != GDB_ENDED)
			end_gdb(gdb, &outcome->status);
		outcome->timed_out = end == TIME_IS_UP;
		/*
		 * gdb attaches by sending SIGSTOP to each thread. If it ends before it has taken
		 * them all back, they stop the target for good. SIGCONT also discards pending ones.
		 */
		if ((end != GDB_ENDED || WIFSIGNALED(outcome->status)) && !target_was_stopped)
			kill(run->target, SIGCONT);
		report->finished = end != TOLD_TO_END;
	}
	_exit(0);
}

/* As ps shows it, or X if there is no such process. */
static char state_of(pid_t pid)
{
	AUTO_CLOSE int proc_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct task_stat stat = { .state = 'X' };

	task_read_stat(proc_fd, pid, &stat);
	return stat.state;
}

static bool is_cancelled(const struct gdb_run *run)
{
	return run->is_cancelled && run->is_cancelled();
}

/* Waits until no process holds the pipe's other end. Signals arrive only inside ppoll(). */
static void await_supervisor(const struct gdb_run *run, pid_t supervisor, int lifeline,
			     const sigset_t *usual)
{
	struct pollfd hangup = { .fd = lifeline };

	while (ppoll(&hangup, 1, NULL, usual) < 0 && errno == EINTR)
		if (is_cancelled(run))
			kill(supervisor, SIGTERM);
}

/* The kernel kills gdb with its supervisor. Until it is gone, it could send another SIGSTOP. */
static void stand_in_for_supervisor(const struct gdb_run *run, pid_t gdb)
{
	int64_t deadline_ns = monotonic_ns() + NS_PER_S;

	while (!strchr("ZX", state_of(gdb)) && monotonic_ns() < deadline_ns)
		usleep(1000);
	kill(run->target, SIGCONT);
}

/* All signals are blocked. */
static int run_supervisor(const struct gdb_run *run, const sigset_t *usual, struct report *report,
			  struct error *err)
{
	bool target_was_stopped = state_of(run->target) == 'T';
	pid_t self = getpid();
	int lifeline[2], status = 0;

	if (is_cancelled(run))
		return error_set(err, EINTR, "interrupted before gdb was started");
	if (pipe2(lifeline, O_CLOEXEC) < 0)
		return error_system(err, errno, "cannot start gdb");

	AUTO_CLOSE int near_end = lifeline[0];
	pid_t supervisor = fork();
	int failure = errno;

	if (supervisor == 0)
		supervise(run, self, target_was_stopped, report);
	close(lifeline[1]);
	if (supervisor < 0)
		return error_system(err, failure, "cannot start gdb");
	await_supervisor(run, supervisor, near_end, usual);
	waitpid(supervisor, &status, 0);
	if (WIFSIGNALED(status) && report->gdb && !target_was_stopped)
		stand_in_for_supervisor(run, report->gdb);
	if (report->finished || report->outcome.start_failure)
		return 0;
	if (is_cancelled(run))
		return error_set(err, EINTR,
				 "interrupted; gdb was ended, which released process %d",
				 run->target);
	return error_set(err, EIO, "gdb was ended by a signal from another process");
}

int gdb_run(const struct gdb_run *run, struct gdb_outcome *outcome, struct error *err)
{
	struct report *report = mmap(NULL, sizeof(*report), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (report == MAP_FAILED)
		return error_system(err, errno, "cannot start gdb");

	sigset_t all, usual;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);

	int rc = run_supervisor(run, &usual, report, err);

	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	*outcome = report->outcome;
	munmap(report, sizeof(*report));
	return rc;
}
