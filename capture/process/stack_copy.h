/* Which of a thread's memory to copy, and the copying. */
#pragma once

#include "capture/process/process.h"
#include "unwind/runtimes/go/threads.h"

/* A stack is copied from sp to the end of its mapping. The limit matters for one in a heap. */
#define FIRST_COPY_LIMIT (256 * KIB)
#define MAX_COPY_LIMIT (128 * MIB)

struct copy_plan {
	size_t limit;				  /* bytes of each stack */
	uint64_t other_sps[MAX_STACK_COPIES - 1]; /* where stacks other than sp's go on */
	size_t other_count;
	struct go_thread go; /* if it is one, the first of the others is its goroutine's stack */
};

#define FIRST_COPY_PLAN ((struct copy_plan){ .limit = FIRST_COPY_LIMIT })

/* The size of the buffer that copy_stacks() needs. */
size_t copy_plan_size(const struct copy_plan *plan);
/* Fills the copies of `snap`, whose sp is set. Allocates nothing. False if there is no stack. */
bool copy_stacks(const struct process *process, const struct copy_plan *plan, uint8_t *buffer,
		 struct snapshot *snap);
/* Adds the goroutine of a Go thread. False if that is none, or if the plan cannot take it. */
bool copy_plan_add_goroutine(struct copy_plan *plan, struct go_thread thread);
/* After a walk of `snap` that ended past the copy, at `last_sp`. False if no copy would do. */
bool copy_plan_widen(struct copy_plan *plan, const struct process *process,
		     const struct snapshot *snap, uint64_t last_sp);
