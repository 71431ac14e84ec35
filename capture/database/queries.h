/*
 * --queries: adds a database thread's connection id and statement to its sample. The server's
 * memory is only read: no thread is woken or stopped for it, and no lock is taken.
 */
#pragma once

#include "capture/process/thread_reader.h"
#include "samples/sql_mask.h"

/* Stands for the statement of a thread that did not stay in one while its stack was read. */
#define CHANGED_STATEMENT "[statement changed]"

struct queries;

/* Borrows both. Warns once of each program whose queries cannot be read. */
struct queries *queries_create(struct profile *profile, enum query_mode mode,
			       const struct notices *notices);
/* Besides the usual places. Call it before the first thread is read. */
void queries_use_debug_dirs(struct queries *queries, const struct debug_dirs *dirs);
/* Accepts NULL. */
void queries_destroy(struct queries *queries);

/*
 * A statement must belong to the stack beside it, so the thread reader copies the session through
 * this hook, while the thread cannot move. The other two go around the reading of each thread.
 */
struct hold_hook queries_hold_hook(struct queries *queries);
void queries_before_stack(struct queries *queries, struct process *process, pid_t tid,
			  enum stop_policy policy);
void queries_after_stack(struct queries *queries, const struct thread_reading *reading,
			 struct sample *sample);

/* One `queries` serves either live processes or one core. */
void queries_add_from_core(struct queries *queries, struct space *space, uint64_t thread_pointer,
			   const struct task_syscall *syscall, struct sample *sample);
