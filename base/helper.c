#include "base/helper.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "base/clock.h"
#include "base/kernel.h"

#define EXIT_NOT_RUN 127
#define WATCH_INTERVAL_NS (50 * NS_PER_MS)
#define DYING_LIMIT_NS (10 * NS_PER_S)
#define DYING_STUCK_NS (500 * NS_PER_MS)
#define FIRST_OTHER_FD (STDERR_FILENO + 1)

/* The lowest descriptor from `fd` on that stays open, or INT_MAX. */
static int next_kept(const struct helper_plan *plan, int socket, int fd)
{
	int next = socket >= fd ? socket : INT_MAX;

	for (size_t i = 0; i < plan->kept_count; i++)
		if (plan->kept_fds[i] >= fd)
			next = MIN(next, plan->kept_fds[i]);
	return next;
}

/* Before Linux 5.9. The limit on descriptors can be a billion, so not every number is tried. */
static void close_listed(const struct helper_plan *plan, int socket)
{
	int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_Alignas(struct dirent64) char entries[4 * KIB];

	for (long len; (len = syscall(SYS_getdents64, folder, entries, sizeof(entries))) > 0;) {
		for (struct dirent64 *e = (void *)entries; (char *)e < entries + len;
		     e = (void *)((char *)e + e->d_reclen)) {
			int fd = (int)strtol(e->d_name, NULL, 10);

			if (fd >= FIRST_OTHER_FD && fd != folder &&
			    next_kept(plan, socket, fd) != fd)
				close(fd);
		}
	}
	/* Without /proc, or with no descriptor to spare. */
	for (int fd = FIRST_OTHER_FD; folder < 0 && fd < FD_SETSIZE; fd++)
		if (next_kept(plan, socket, fd) != fd)
			close(fd);
	close_indirect(&folder);
}

static void close_others(const struct helper_plan *plan, int socket)
{
	for (int first = FIRST_OTHER_FD, kept;; first = kept + 1) {
		kept = next_kept(plan, socket, first);
		if (kept > first && syscall(SYS_close_range, first, kept - 1, 0) < 0) {
			close_listed(plan, socket);
			return;
		}
		if (kept == INT_MAX)
			return;
	}
}

/* Any of ours may be 0, 1 or 2 itself, if we were started with those closed. */
static int move_up(int fd)
{
	if (fd >= 0 && fd < FIRST_OTHER_FD && (fd = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_OTHER_FD)) < 0)
		_exit(EXIT_NOT_RUN);
	return fd;
}

/* Returns the socket's new number. A function has it as its stdin, and a program /dev/null. */
static int arrange_fds(const struct helper_plan *plan, int socket)
{
	socket = move_up(socket);

	bool is_stdin = socket >= 0 && !plan->argv;
	const int standard[] = {
		is_stdin ? socket : move_up(open("/dev/null", O_RDONLY | O_CLOEXEC)),
		plan->output_fds ? move_up(plan->output_fds[0]) : -1,
		plan->output_fds ? move_up(plan->output_fds[1]) : -1,
	};

	for (int fd = 0; fd < FIRST_OTHER_FD; fd++)
		if (standard[fd] < 0)
			close(fd);
		else if (dup2(standard[fd], fd) < 0)
			_exit(EXIT_NOT_RUN);
	if (is_stdin)
		socket = STDIN_FILENO;
	close_others(plan, socket);
	return socket;
}

/* All signals are blocked, and `usual` is the mask from before. */
static void arrange_signals(enum helper_signals how, sigset_t *usual)
{
	for (int number = 1; number < NSIG; number++) {
		bool is_shielded =
			how == HELPER_SIGNALS_SHIELDED && (number == SIGINT || number == SIGTERM ||
							   number == SIGHUP || number == SIGXFSZ);

		if (signal(number, is_shielded ? SIG_IGN : SIG_DFL) == SIG_IGN &&
		    how == HELPER_SIGNALS_INHERITED && number != SIGXFSZ)
			signal(number, SIG_IGN);
	}
	if (how != HELPER_SIGNALS_INHERITED)
		sigemptyset(usual);
	if (how != HELPER_SIGNALS_BLOCKED)
		sigprocmask(SIG_SETMASK, usual, NULL);
}

static _Noreturn void become_helper(const struct helper_plan *plan, pid_t parent, int socket,
				    sigset_t *usual)
{
	if (!plan->outlives_us &&
	    (prctl(PR_SET_PDEATHSIG, plan->death_signal ? plan->death_signal : SIGKILL) < 0 ||
	     getppid() != parent))
		_exit(EXIT_NOT_RUN);
	if (plan->has_own_session)
		setsid();
	if (!plan->keeps_all_fds)
		socket = arrange_fds(plan, socket);
	arrange_signals(plan->signals, usual);
	if (plan->name)
		prctl(PR_SET_NAME, plan->name);

	int status = plan->run ? plan->run(plan->context, socket) : 0;

	if (status || !plan->argv)
		_exit(status);
	execvpe(plan->argv[0], plan->argv, plan->environment ? plan->environment : environ);

	int failure = errno;

	send(socket, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(EXIT_NOT_RUN);
}

int helper_start(struct helper *h, const struct helper_plan *plan, struct error *err)
{
	const char *what = plan->argv ? plan->argv[0] : "a process";
	int type = plan->argv && !plan->socket_type ? SOCK_SEQPACKET : plan->socket_type;
	int ends[2] = { -1, -1 };
	pid_t parent = getpid();
	sigset_t all, usual;

	if (type && socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
		return error_system(err, errno, "cannot start %s", what);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);

	pid_t pid = fork();
	int failure = errno;

	if (pid <= 0)
		close_indirect(&ends[0]);
	if (pid == 0)
		become_helper(plan, parent, ends[1], &usual);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	close_indirect(&ends[1]);
	if (pid < 0)
		return error_system(err, failure, "cannot start %s", what);
	*h = (struct helper){ .pid = pid, .socket = ends[0] };
	return plan->run ? 0 : helper_await_exec(h, what, err);
}

int helper_await_exec(struct helper *h, const char *program, struct error *err)
{
	int failure = 0;

	/* A successful exec closes the far end. */
	while (recv(h->socket, &failure, sizeof(failure), 0) < 0 && errno == EINTR)
		;
	close_indirect(&h->socket);
	h->socket = -1;
	if (!failure)
		return 0;
	helper_end(h);
	return error_system(err, failure, "cannot run %s", program);
}

static bool reap(struct helper *h, int options)
{
	if (h->pid && !h->has_ended) {
		pid_t found = waitpid(h->pid, &h->status, options);

		/* Where SIGCHLD is ignored, the kernel reaps. A child that we trace also reports
		 * stops. */
		h->has_ended = found < 0 ? errno == ECHILD : found > 0 && !WIFSTOPPED(h->status);
	}
	return h->has_ended;
}

bool helper_wait(struct helper *h, int64_t limit_ns)
{
	if (reap(h, WNOHANG) || !h->pid || !limit_ns)
		return h->has_ended;
	while (limit_ns == HELPER_NO_TIME_LIMIT && !reap(h, 0))
		;

	/* Before Linux 5.3 there is no such descriptor, and poll() only sleeps. */
	AUTO_CLOSE int pid_fd = h->has_ended ? -1 : (int)syscall(SYS_pidfd_open, h->pid, 0);
	int64_t start_ns = monotonic_ns();

	while (!reap(h, WNOHANG) && monotonic_ns() - start_ns < limit_ns)
		poll(&(struct pollfd){ .fd = pid_fd, .events = POLLIN }, 1, pid_fd < 0 ? 1 : 10);
	return h->has_ended;
}

void helper_signal(struct helper *h, int number)
{
	if (h->pid && !reap(h, WNOHANG))
		kill(h->pid, number);
}

bool helper_is_stuck(struct helper *h, int64_t stuck_ns)
{
	CLEANUP(buf_deinit) struct buf stat = { 0 };
	AUTO_FREE char *path = must_format("/proc/%d/stat", h->pid);
	int64_t before_ns = h->used_cpu_ns, now_ns = monotonic_ns();
	struct timespec used;
	clockid_t clock;

	if (h->pid && clock_getcpuclockid(h->pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
		h->used_cpu_ns = used.tv_sec * NS_PER_S + used.tv_nsec;
	/* On a busy host it may only be waiting for a CPU. */
	buf_read_file(&stat, AT_FDCWD, path, 4 * KIB);
	if (!h->last_busy_ns || h->used_cpu_ns != before_ns || strstr(buf_text(&stat), ") R "))
		h->last_busy_ns = now_ns;
	return now_ns - h->last_busy_ns >= stuck_ns;
}

bool helper_wait_unless_stuck(struct helper *h, int64_t limit_ns, int64_t stuck_ns)
{
	for (int64_t waited_ns = 0; waited_ns < limit_ns; waited_ns += WATCH_INTERVAL_NS)
		if (helper_wait(h, WATCH_INTERVAL_NS) || !h->pid || helper_is_stuck(h, stuck_ns))
			break;
	return h->has_ended;
}

void helper_end(struct helper *h)
{
	if (!h->pid)
		return;
	close_indirect(&h->socket);
	helper_signal(h, SIGKILL);
	h->last_busy_ns = 0;
	helper_wait_unless_stuck(h, DYING_LIMIT_NS, DYING_STUCK_NS);
	*h = (struct helper){ 0 };
}
