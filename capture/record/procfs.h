/* Learns from /proc which threads and processes a recording has, and where a thread is now. */
#pragma once

#include "capture/record/thread_table.h"

/*
 * Fills `out`, whose state is running if the thread runs or waits for a CPU. False if the thread
 * has exited, or its process has just called exec.
 */
bool procfs_read_thread(struct thread_table *table, struct recorded_thread *thread,
			enum stop_policy policy, bool kernel_frames, struct stack_state *out);

/*
 * Makes the table's threads of this process those of `tids`, as of `time_ns`. Those that are
 * missing are passed to `remove`.
 */
void procfs_sync_threads(struct thread_table *table, struct program *program,
			 const struct pids *tids, int64_t time_ns,
			 void (*remove)(struct thread_table *table, struct recorded_thread *thread,
					int64_t time_ns));
/* Adds the processes that descend from the table's and are not in it. It reads all of /proc. */
void procfs_add_children(struct thread_table *table);
