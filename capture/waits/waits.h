/* From the threads of one snapshot, live or in a core: who waits for whom, and any deadlock. */
#pragma once

#include "capture/process/task.h"
#include "capture/waits/futex.h"
#include "samples/sample.h"
#include "unwind/unwinder.h"

enum wait_interest { WAITS_IN_DEADLOCKS, WAITS_ALL };

struct seen_thread {
	struct sample sample;	     /* with its named stack */
	struct task_syscall syscall; /* by the host's numbers; its sp is 0 if that is not known */
};

struct scene {
	struct space *space;
	struct unwinder *unwinder;
	int tasks_fd; /* /proc/PID/task; negative for a core, in which nothing moves */
	const struct seen_thread *threads;
	size_t thread_count;
};

/*
 * Adds an EVENT_LOCK_WAIT for each such thread. EVENT_DEADLOCK marks a cycle of waits without a
 * timeout, in which no thread ran while all the owners were read a second time.
 */
void waits_emit(const struct scene *scene, enum wait_interest interest, struct sink *sink);
