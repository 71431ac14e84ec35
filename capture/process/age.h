/*
 * How long a thread has not run. se.exec_start in /proc/TID/sched is the moment when it left its
 * CPU, on that CPU's task clock. That clock leaves out interrupt and stolen time, so it falls
 * behind every clock that a program can read, and differently on each CPU. It is read by running
 * on the CPU for an instant and looking at our own se.exec_start.
 */
#pragma once

#include <sys/types.h>

#include "base/vec.h"
#include "capture/process/task_scanner.h"

struct cpu_clock {
	int64_t read_at_ns; /* monotonic; 0 before the first try */
	int64_t task_ns;    /* 0 if it could not be read */
};

/* A zeroed one is ready. It can serve many processes. */
struct age_reader {
	VEC(struct cpu_clock) clocks; /* by CPU */
	int64_t budget_renewed_at_ns, spent_ns;
};

void age_reader_deinit(struct age_reader *reader);
/*
 * 0 where it cannot be known. `cpu` is where the thread last ran; the result holds only if the
 * caller then finds that the thread has not run since `cpu` was read.
 */
int64_t age_read(struct age_reader *reader, int tasks_fd, pid_t tid, int cpu);
/* How long it had not run when the summary was read, or 0. */
int64_t age_of_summary(struct age_reader *reader, const struct task_summary *summary);
