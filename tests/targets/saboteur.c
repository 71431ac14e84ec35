/*
 * usage: saboteur ROUNDS PID COMMAND ARG...
 *
 * Starts a profiler of PID again and again, and kills or suspends it, its tracer or both at a
 * random moment of a capture. Fails if a thread of PID then stays traced or stopped.
 */
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "tests/targets/target.h"

enum { PATIENCE_S = 30, MAX_LOOKS = 100 };

static const struct blow {
	int to_tracer, to_group; /* in this order; 0 is none */
} blows[] = {
	{ 0, SIGKILL },	      { 0, SIGTSTP },	    { 0, SIGSTOP },
	{ SIGKILL, SIGSTOP }, { SIGKILL, SIGKILL }, { SIGSTOP, SIGKILL },
};

/* Empty if the file is gone. */
static void read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY);
	ssize_t len = fd < 0 ? 0 : read(fd, text, size - 1);

	text[len > 0 ? len : 0] = '\0';
	if (fd >= 0)
		close(fd);
}

static pid_t start_profiler(char **argv)
{
	pid_t pid = fork();

	CHECK(pid >= 0);
	setpgid(pid, pid);
	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		signal(SIGTSTP, SIG_DFL);
		CHECK(execv(argv[0], argv) == 0);
	}
	return pid;
}

/* Returns a pidfd, since a tracer lives so briefly that its id may soon be another's. */
static int await_tracer(pid_t profiler)
{
	char path[64], children[32];
	int fd = -1;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", profiler, profiler);
	for (time_t deadline = time(NULL) + PATIENCE_S; fd < 0; usleep(200)) {
		CHECK(time(NULL) < deadline);
		read_text(path, children, sizeof(children));
		fd = (int)syscall(SYS_pidfd_open, strtol(children, NULL, 10), 0);
	}
	return fd;
}

static bool is_held(const glob_t *threads)
{
	char status[4096];

	for (size_t i = 0; i < threads->gl_pathc; i++) {
		read_text(threads->gl_pathv[i], status, sizeof(status));
		if (!strstr(status, "\nTracerPid:\t0\n") || strcasestr(status, "\nState:\tT"))
			return true;
	}
	return false;
}

static void play_round(char **command, const struct blow *blow, const glob_t *threads)
{
	pid_t profiler = start_profiler(command);
	int tracer = await_tracer(profiler);

	/* Mostly it strikes as soon as it sees a hold; where it sees none, at some other moment. */
	for (long looks = random() % MAX_LOOKS; looks > 0 && !is_held(threads); looks--)
		usleep(100);
	syscall(SYS_pidfd_send_signal, tracer, blow->to_tracer, NULL, 0);
	CHECK(kill(-profiler, blow->to_group) == 0);
	CHECK(waitid(P_PID, profiler, &(siginfo_t){ 0 }, WEXITED | WSTOPPED | WNOWAIT) == 0);
	for (time_t deadline = time(NULL) + PATIENCE_S; is_held(threads); doze())
		CHECK(time(NULL) < deadline);
	kill(-profiler, SIGKILL);
	waitpid(profiler, NULL, 0);
	/* One that was suspended as it was born holds no thread, but would stay for ever. */
	syscall(SYS_pidfd_send_signal, tracer, SIGKILL, NULL, 0);
	close(tracer);
}

int main(int argc, char **argv)
{
	char pattern[64];
	glob_t threads;

	CHECK(argc > 3);
	snprintf(pattern, sizeof(pattern), "/proc/%s/task/*/status", argv[2]);
	CHECK(glob(pattern, 0, NULL, &threads) == 0);
	/* Level with the tracer, where that is allowed, or a stop is over before we get a CPU. */
	sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){ 1 });
	/* The timer's usual slack is as long as a whole stop. */
	prctl(PR_SET_TIMERSLACK, 1);
	for (size_t round = strtoul(argv[1], NULL, 10); round > 0; round--)
		play_round(argv + 3, &blows[round % (sizeof(blows) / sizeof(blows[0]))], &threads);
	return 0;
}
