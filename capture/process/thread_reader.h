/* Gets one thread's stack with the least harm: without a stop if it sleeps, else with a brief one.
 */
#pragma once

#include "base/map.h"
#include "capture/process/task.h"
#include "capture/process/tracer.h"
#include "samples/sample.h"

enum stop_policy { STOP_WHEN_NEEDED, STOP_NEVER, STOP_ALWAYS };

struct thread_reading {
	/* 0, or why there is no stack: -ESRCH exited, -EBUSY running, -ENODATA no user side, -EPERM
	 * ... */
	int error;
	raw_stack_id stack;
	enum stack_end end;
	enum capture_method method;
	bool was_running;
	bool hook_saw_it; /* the last call of the hook was made with the thread in this stack */
	struct task_syscall syscall; /* unless it was running */
	uint64_t progress; /* as run_watch had it, if an equal one proves the stack unchanged */
};

struct stop_cost {
	uint64_t stopped; /* threads */
	int64_t longest_ns;
};

/* Open files of one thread. */
struct thread_files {
	int schedstat_fd, syscall_fd;
};

/* Set `process` and zero the rest. */
struct thread_reader {
	struct process *process;
	bool use_perf;	       /* may be set: with STOP_NEVER, perf samples a running thread */
	struct hold_hook hook; /* may be set; it is also called, directly, for a sleeper */
	const struct thread_files *files; /* may be set, for the thread that is read next */
	struct stop_cost cost;
	struct tracer tracer;
	struct buf stack;
	bool reread_maps;
	struct map last_by_tid; /* index into `last`, plus one */
	VEC(struct thread_reading) last;
};

void thread_reader_deinit(struct thread_reader *reader);
/* Call it after the last thread of a snapshot, and before the process is refreshed. */
void thread_reader_end_snapshot(struct thread_reader *reader);

/* A thread that has not run since it was last read costs one read of its run count. */
void thread_read(struct thread_reader *reader, pid_t tid, enum stop_policy policy,
		 struct thread_reading *out);
