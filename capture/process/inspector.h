/*
 * An inspector adds what it knows to a snapshot: a database's sessions, who waits for whom, an
 * interpreter's frames. The same inspectors serve live processes and cores. A snapshot goes through
 * them in three stages:
 *
 *     read      for each process: begin_process, then before_thread, copy and after_thread for each
 *               of its threads, then end_process
 *     complete  once, when all stacks have their names
 *     emit      once, when the samples are in the sink
 *
 * Time spent in the first stage makes a snapshot less of one moment, so it should only copy.
 */
#pragma once

#include "capture/process/process.h"
#include "capture/process/task.h"
#include "samples/sample.h"

struct observed_thread {
	pid_t tid;	      /* 0 for a sample that an inspector added, which has no thread */
	struct sample sample; /* its stack is set from the second stage on */
	int error;	      /* 0, or why there is no stack: see unread_reason() */
	raw_stack_id raw_stack;
	stack_id kernel_stack_plus_one;
	/* By the host's numbers. It is NO_SYSCALL, with an sp of 0, unless the thread slept. */
	struct task_syscall syscall;
	uint64_t progress; /* as in struct run_watch, or 0 if it cannot prove the stack unchanged */
	uint64_t thread_pointer; /* known only in a core */
	/* Of its database session, also if that has lost its client and the sample has none. */
	uint64_t session_id, session_address;
	bool copy_is_current; /* the thread was in this stack throughout the last `copy` */
	/*
	 * after_thread sets it if the thread ran on and its own copy may not belong to the stack.
	 * Where stops are allowed, the thread then goes through the inspectors again, with one.
	 */
	bool needs_stop;
};

struct observed_process {
	pid_t pid;
	struct space *space;
	struct unwinder *unwinder;
	struct process *live; /* NULL for a core, in which nothing moves */
	bool is_bystander;    /* it is no target: an inspector asked for it */
	bool has_late_names;  /* an inspector renames threads once they are read; it sets this */
	VEC(struct observed_thread) threads;
};

struct inspection {
	VEC(struct observed_process *) processes;
	int64_t time_ns; /* 0 for a core */
	/* It is NULL for a core. Call inspection_process() instead. */
	struct observed_process *(*read_process)(struct inspection *inspection, pid_t pid);
};

/* Embed one in a struct of your own. Any function but `destroy` may be NULL. */
struct inspector {
	/* The process's memory map is read, and its threads are not. */
	void (*begin_process)(struct inspector *self, struct observed_process *process);
	/*
	 * Only the thread's id, its thread pointer and the identity in its sample are set. A stack
	 * that is taken while the thread runs on gets no `copy`; `may_run_on` says that this is
	 * likely.
	 */
	void (*before_thread)(struct inspector *self, struct observed_process *process,
			      const struct observed_thread *thread, bool may_run_on);
	/*
	 * Copies what must be of the same instant as the stack. It may be called several times for
	 * a thread. For a thread that is stopped it runs in the tracer, a fork of this process: it
	 * must not allocate, and it sees and leaves changes only in memory mapped with MAP_SHARED.
	 * `live` is NULL for a core.
	 */
	void (*copy)(struct inspector *self, const struct process *live);
	/* May fill in the sample, or replace `raw_stack` with one that has more frames. */
	void (*after_thread)(struct inspector *self, struct observed_process *process,
			     struct observed_thread *thread);
	/* The place to copy what belongs to no thread. After an exec, all of the stage is redone.
	 */
	void (*end_process)(struct inspector *self, struct observed_process *process);

	/*
	 * May change any sample, call inspection_process(), and append entries to a process's
	 * threads, each with a tid of 0 and a whole sample but for its time.
	 */
	void (*complete)(struct inspector *self, struct inspection *inspection);
	/* May add events. */
	void (*emit)(struct inspector *self, struct inspection *inspection, struct sink *sink);

	void (*destroy)(struct inspector *self);
	struct inspector *next; /* inspectors form a list, and are called in its order */
};

/* Calls one function of each inspector in a list that has it. */
#define INSPECT(list, function, ...)                                                               \
	for (struct inspector *each_ = (list); each_; each_ = each_->next)                         \
		if (each_->function)                                                               \
	each_->function(each_, __VA_ARGS__)

/* Adds one to the end of a list, which then owns it. An empty list is NULL. */
void inspectors_add(struct inspector **list, struct inspector *inspector);
void inspectors_destroy(struct inspector *list);

/*
 * Returns that process of the snapshot. One that is not yet part of it is read as the targets
 * were, through the first stage of all inspectors, and is appended to `processes` with named
 * stacks. Returns NULL if it cannot be read. Only `complete` may call this.
 */
struct observed_process *inspection_process(struct inspection *inspection, pid_t pid);

/* The rest is for sources. */

/* The words for a thread's `error`, as in "[no stack: running]". They are never freed. */
const char *unread_reason(int error);
/* What the user can do about such an error, or NULL. */
const char *unread_advice(int error);
/* Gives a stack to the sample of each thread that was read. The source does so for the others. */
void observed_process_name_stacks(struct observed_process *process);
/* Runs the last two stages, with the samples going to the sink between them. */
void inspection_emit(struct inspection *inspection, struct inspector *inspectors,
		     struct sink *sink);
