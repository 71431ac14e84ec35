/* --queries in a recording: reads the statements of its threads, one process after another. */
#pragma once

#include "capture/database/statement_copy.h"
#include "capture/record/thread_table.h"

/* Points the table's inspectors, and with them the program's reader, at this current program. */
void statements_turn_to(struct thread_table *table, struct program *program);
/* Fills `out`, whose layout lasts until the next turn. False if the program is no known server. */
bool statements_find_source(struct thread_table *table, struct program *program,
			    struct statement_source *out);

struct statement_state statement_state_of(const struct sample *sample);
/* For a thread that was not asleep. `result` is that of statement_read(). */
struct statement_state statement_state_of_copy(struct thread_table *table,
					       struct recorded_thread *thread,
					       const struct statement_layout *layout, int result,
					       const struct statement_copy *copy);

/*
 * Reads a thread's statement without its stack, into `running_statement`, if it runs or waits for a
 * CPU now.
 */
void statements_read_running(struct thread_table *table, struct recorded_thread *thread);
/*
 * Gives a statement to a sample that came without one. The stack is dropped unless the thread was
 * in one and the same statement before it and after it.
 */
void statements_tie_sample(struct thread_table *table, struct recorded_thread *thread,
			   int64_t time_ns, struct stack_state *seen);
