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
 * Makes the table's threads of this program those that its process lists, as of `time_ns`. Those
 * that have gone are passed to `remove`. If the list could not be read, nothing changes.
 */
void procfs_sync_threads(struct thread_table *table, struct program *program, int64_t time_ns,
			 void (*remove)(struct thread_table *table, struct recorded_thread *thread,
					int64_t time_ns));
/*
 * Adds the processes that are not in the table, and descend from one of its programs from index
 * `first` on. It reads all of /proc.
 */
void procfs_add_children(struct thread_table *table, size_t first);
