/* What `-f brief` says of a row besides its frames and its statements. */
#pragma once

#include "base/buf.h"
#include "summarize/brief/count_groups.h"

/* Which of these tell the threads of the whole input apart. */
struct process_variety {
	bool has_several_pids, has_several_names;
};

struct process_variety process_variety_of(const struct profile *p, const struct count_group *all);
/*
 * Adds "  (in poll; process 7 nginx; 40% runnable)", with those parts that say something, or else
 * nothing. `frames` is the row's text, which may name the system call already.
 */
void add_row_note(struct buf *note, const struct profile *p, const struct count_group *row,
		  struct slice frames, struct process_variety variety);
/* How many CPUs the threads were last on; 0 if that is not known of all. */
size_t count_cpus(const struct count_group *threads);
