/*
 * A way to ask the kernel for threads' registers and states without /proc and without a stop. It
 * gives every register, also of a thread that waits for a CPU. Whoever has one hands it to the
 * readers of this folder, which do without where there is none.
 */
#pragma once

#include "capture/process/task.h"

/* What /proc has in a thread's files stat, schedstat and sched. */
struct task_summary {
	pid_t tid;
	int cpu; /* where it last ran */
	char name[16];
	char state;	     /* as in struct task_stat */
	uint64_t progress;   /* as in struct run_watch */
	int64_t left_cpu_at; /* on that CPU's task clock */
	int64_t read_at_ns;  /* monotonic */
};

struct scanned_task {
	struct task_summary summary;
	bool is_on_cpu;
	/* How often it had left a CPU just before `is_on_cpu` was read, and just after. */
	uint64_t switches_before, switches_after;
	/* Where it entered the kernel. They mean nothing while it is on a CPU. */
	struct registers regs;
	struct task_syscall syscall;
};

typedef void scanned_task_fn(void *context, const struct scanned_task *task);

enum scan_scope { SCAN_PROCESS, SCAN_THREAD };

struct task_scanner {
	/*
	 * Calls `take` for each thread of the process `id`, or for the one thread `id`. It may
	 * leave out any, above all while threads exit. The scanner must be ready.
	 */
	void (*scan)(struct task_scanner *self, enum scan_scope scope, pid_t id,
		     scanned_task_fn *take, void *context);
	/* Takes a few milliseconds, and sets `state`. Call task_scanner_works() instead. */
	void (*load)(struct task_scanner *self);
	void (*destroy)(struct task_scanner *self);
	enum { SCANNER_UNTRIED, SCANNER_READY, SCANNER_UNAVAILABLE } state;
};

/* Accepts NULL. */
static inline bool task_scanner_may_work(const struct task_scanner *scanner)
{
	return scanner && scanner->state != SCANNER_UNAVAILABLE;
}

/* Loads it, unless that has been tried. Accepts NULL. */
static inline bool task_scanner_works(struct task_scanner *scanner)
{
	if (scanner && scanner->state == SCANNER_UNTRIED)
		scanner->load(scanner);
	return task_scanner_may_work(scanner);
}

/* Whether it is off its CPU and has a user side, so that its registers are worth a walk. */
static inline bool scanned_task_is_still(const struct scanned_task *task)
{
	return !task->is_on_cpu && task->regs.pc;
}

/*
 * Whether a thread that was still in an earlier scan has stayed so until `later`. One that has run
 * is either still on its CPU, or was counted before it left.
 */
static inline bool scanned_task_has_stayed(uint64_t earlier_switches_before,
					   const struct scanned_task *later)
{
	return !later->is_on_cpu && later->switches_after == earlier_switches_before;
}
