/*
 * Gets one thread's stack with the least harm: from /proc if it sleeps, through perf if it runs,
 * from the task scanner if it waits for a CPU or /proc lacks a register, and by a brief stop as the
 * last resort.
 */
#pragma once

#include "base/map.h"
#include "capture/process/task_scanner.h"
#include "capture/process/tracer.h"
#include "samples/sample.h"

enum stop_policy {
	STOP_WHEN_NEEDED,
	STOP_NEVER,
	STOP_ALWAYS,
	STOP_IF_RUNNING, /* as when needed, but without trying perf */
};

struct thread_reading {
	int error; /* 0, or why there is no stack: see unread_reason() */
	raw_stack_id stack;
	enum stack_end end;
	enum capture_method method;
	bool was_running;
	bool copy_is_current;	     /* as in struct observed_thread */
	struct task_syscall syscall; /* unless it was running */
	uint64_t progress; /* as run_watch had it, if an equal one proves the stack unchanged */
};

struct stop_cost {
	uint64_t stopped; /* threads */
	int64_t longest_ns;
};

struct remembered_thread {
	pid_t tid;
	struct thread_reading reading; /* the last one */
	/* For read_ahead.h, in the current snapshot: */
	enum { AHEAD_NOTHING, AHEAD_SEEN, AHEAD_COPIED, AHEAD_PROVED } stage;
	uint64_t switches;	     /* as the first scan had them */
	struct task_summary summary; /* as the second scan had it */
};

/* Set the first two fields, and perhaps the next five, and zero the rest. All are borrowed. */
struct thread_reader {
	struct process *process;
	struct stop_cost *cost; /* it is added to */
	bool use_perf;		/* for running threads */
	struct task_scanner *scanner;
	bool scans_only_sleepers; /* those whose stacks need more registers */
	struct inspector *inspectors;
	struct observed_process *observed; /* `process`, as the inspectors see it */

	struct tracer tracer;
	struct buf stack;
	struct go_threads go_threads;
	bool reread_maps;
	bool restarted_timeout;	 /* a stop did, so the process's filter is not to be tried again */
	struct map known_by_tid; /* index into `known`, plus one */
	VEC(struct remembered_thread) known;
	size_t last_found; /* index into `known` */
};

void thread_reader_deinit(struct thread_reader *reader);
/* Call it after the last thread of a snapshot, and before the process is refreshed. */
void thread_reader_end_snapshot(struct thread_reader *reader);
/* For a thread that is not known, the first returns NULL, and the second adds a blank entry. */
struct remembered_thread *thread_reader_find(struct thread_reader *reader, pid_t tid);
struct remembered_thread *thread_reader_entry(struct thread_reader *reader, pid_t tid);

/*
 * `watch` was started on `files`, and saves the first copy from starting one. A thread that has
 * not run since it was last read costs nothing more.
 */
void thread_read(struct thread_reader *reader, struct task_files *files,
		 const struct run_watch *watch, enum stop_policy policy,
		 struct thread_reading *out);
