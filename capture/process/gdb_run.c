#include "capture/process/gdb_run.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/helper.h"
#include "capture/process/task.h"

/* gdb detaches on SIGTERM, but does not look for it while it reads debug information. */
#define GRACE_NS (250 * NS_PER_MS)
#define NO_DEADLINE INT64_MAX

/* In memory that the three processes share. */
struct report {
	const struct gdb_run *run;
	bool target_was_stopped;
	struct gdb_outcome outcome;
	pid_t gdb;
	bool finished;
};

static int note_own_pid(void *report, int socket)
{
	((struct report *)report)->gdb = getpid();
	return 0;
}

static int start_gdb(struct helper *gdb, struct report *report)
{
	const struct gdb_run *run = report->run;
	const struct helper_plan plan = {
		.run = note_own_pid,
		.context = report,
		.argv = run->argv,
		.environment = run->environment,
		.output_fds = (const int[]){ run->stdout_fd, run->stderr_fd },
		.signals = HELPER_SIGNALS_DEFAULT,
	};
	struct error ignored;
	int rc = helper_start(gdb, &plan, &ignored);

	return rc < 0 ? rc : helper_await_exec(gdb, run->argv[0], &ignored);
}

enum wait_end { GDB_ENDED, TIME_IS_UP, TOLD_TO_END };

static enum wait_end wait_for_gdb(struct helper *gdb, int64_t deadline_ns)
{
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGCHLD);
	sigaddset(&wanted, SIGTERM);
	while (!helper_wait(gdb, 0)) {
		int64_t left_ns = deadline_ns - monotonic_ns();

		if (left_ns <= 0)
			return TIME_IS_UP;

		struct timespec left = timespec_from_ns(left_ns);

		if (sigtimedwait(&wanted, NULL, &left) == SIGTERM)
			return TOLD_TO_END;
	}
	return GDB_ENDED;
}

static void end_gdb(struct helper *gdb)
{
	helper_signal(gdb, SIGTERM);
	if (!helper_wait(gdb, GRACE_NS))
		helper_signal(gdb, SIGKILL);
	helper_wait(gdb, HELPER_NO_TIME_LIMIT);
}

/* All signals are blocked. */
static int supervise(void *context, int socket)
{
	struct report *report = context;
	const struct gdb_run *run = report->run;
	int64_t now_ns = monotonic_ns();
	bool has_limit = run->time_limit_ns > 0 && run->time_limit_ns < NO_DEADLINE - now_ns;
	struct helper gdb;

	report->outcome.start_failure = -start_gdb(&gdb, report);
	if (report->outcome.start_failure)
		return 0;

	enum wait_end end =
		wait_for_gdb(&gdb, has_limit ? now_ns + run->time_limit_ns : NO_DEADLINE);

	end_gdb(&gdb);
	report->outcome =
		(struct gdb_outcome){ .timed_out = end == TIME_IS_UP, .status = gdb.status };
	/*
	 * gdb attaches by sending SIGSTOP to each thread. If it ends before it has taken them all
	 * back, they stop the target for good. SIGCONT also discards pending ones.
	 */
	if ((end != GDB_ENDED || WIFSIGNALED(gdb.status)) && !report->target_was_stopped)
		kill(run->target, SIGCONT);
	report->finished = end != TOLD_TO_END;
	return 0;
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

/* Its end of the socket closes when it ends. Signals arrive only inside ppoll(). */
static void await_supervisor(const struct gdb_run *run, struct helper *supervisor,
			     const sigset_t *usual)
{
	struct pollfd hangup = { .fd = supervisor->socket };

	while (ppoll(&hangup, 1, NULL, usual) < 0 && errno == EINTR)
		if (is_cancelled(run))
			helper_signal(supervisor, SIGTERM);
	helper_wait(supervisor, HELPER_NO_TIME_LIMIT);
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
	const struct helper_plan plan = {
		.run = supervise,
		.context = report,
		.socket_type = SOCK_STREAM,
		.keeps_all_fds = true,
		.signals = HELPER_SIGNALS_BLOCKED,
		.death_signal = SIGTERM,
		.has_own_session = true,
	};
	CLEANUP(helper_end) struct helper supervisor = { 0 };

	*report = (struct report){ .run = run, .target_was_stopped = state_of(run->target) == 'T' };
	if (is_cancelled(run))
		return error_set(err, EINTR, "interrupted before gdb was started");

	int rc = helper_start(&supervisor, &plan, err);

	if (rc < 0)
		return rc;
	await_supervisor(run, &supervisor, usual);
	if (WIFSIGNALED(supervisor.status) && report->gdb && !report->target_was_stopped)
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
