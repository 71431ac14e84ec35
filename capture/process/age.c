#include "capture/process/age.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/process/task.h"

/* In this time a task clock falls behind by milliseconds at most. */
#define CLOCK_LIFETIME_NS NS_PER_S
/* Getting onto a busy CPU takes a time slice, which adds up on a large machine. */
#define VISITING_BUDGET_NS (100 * NS_PER_MS)

void age_reader_deinit(struct age_reader *reader)
{
	VEC_FREE(&reader->clocks);
}

/* Takes over `fd`. 0 if there is no such value. */
static int64_t read_exec_start(int fd)
{
	/* Longer than a thread's name, which comes first and could imitate it. */
	static const char key[] = "-\nse.exec_start   ";
	AUTO_CLOSE int owned = fd;
	char bytes[512];
	ssize_t len = owned < 0 ? -1 : read(owned, bytes, sizeof(bytes));
	const char *found = len > 0 ? memmem(bytes, len, key, strlen(key)) : NULL;
	uint64_t ms, ns;

	if (!found)
		return 0;

	struct slice value = slice_between(found, bytes + len);

	slice_take_until(&value, ':');
	value = slice_take_word(&value);
	if (!slice_take_decimal(&value, &ms) || !slice_take(&value, ".") ||
	    !slice_take_decimal(&value, &ns) || ms >= INT64_MAX / NS_PER_MS)
		return 0;
	return (int64_t)(ms * NS_PER_MS + ns);
}

/* A CPU that we were not given, such as an isolated one, is left alone. */
static struct cpu_clock visit(int cpu)
{
	struct cpu_clock clock = { 0 };
	cpu_set_t usual, only;
	struct timespec unwanted;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_getaffinity(0, sizeof(usual), &usual) == 0 && CPU_ISSET(cpu, &usual) &&
	    sched_setaffinity(0, sizeof(only), &only) == 0) {
		/* Asking for our CPU time brings our se.exec_start up to date. */
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &unwanted);
		clock.task_ns =
			read_exec_start(open("/proc/thread-self/sched", O_RDONLY | O_CLOEXEC));
		clock.read_at_ns = monotonic_ns();
		sched_setaffinity(0, sizeof(usual), &usual);
	} else {
		clock.read_at_ns = monotonic_ns();
	}
	return clock;
}

/* 0 if it is not known. */
static int64_t task_clock_at(struct age_reader *reader, int cpu, int64_t moment_ns)
{
	if (cpu < 0 || cpu >= CPU_SETSIZE)
		return 0;

	struct cpu_clock *clock = VEC_SLOT(&reader->clocks, cpu);
	int64_t now = monotonic_ns();

	if (now - reader->budget_renewed_at_ns > CLOCK_LIFETIME_NS) {
		reader->budget_renewed_at_ns = now;
		reader->spent_ns = 0;
	}
	if (!clock->read_at_ns || now - clock->read_at_ns > CLOCK_LIFETIME_NS) {
		if (reader->spent_ns > VISITING_BUDGET_NS)
			return 0;
		*clock = visit(cpu);
		reader->spent_ns += clock->read_at_ns - now;
	}
	return clock->task_ns ? clock->task_ns + (moment_ns - clock->read_at_ns) : 0;
}

int64_t age_read(struct age_reader *reader, int tasks_fd, pid_t tid, int cpu)
{
	int64_t left_cpu_at = read_exec_start(task_open(tasks_fd, tid, "sched"));

	return age_of_summary(reader, &(struct task_summary){ .cpu = cpu,
							      .left_cpu_at = left_cpu_at,
							      .read_at_ns = monotonic_ns() });
}

int64_t age_of_summary(struct age_reader *reader, const struct task_summary *summary)
{
	if (!summary->left_cpu_at)
		return 0;

	int64_t then = task_clock_at(reader, summary->cpu, summary->read_at_ns);

	return MAX(then - summary->left_cpu_at, 0);
}
