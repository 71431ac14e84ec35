/*
 * Reads all threads of a process that are off their CPUs, at a fraction of what /proc costs. One
 * scan gives their registers, their stacks are copied and walked, and a second scan proves which
 * of them have not moved. observe_thread() then finds those done, and reads the others singly.
 */
#pragma once

#include "capture/process/thread_reader.h"

/* Whether it would save time, if `wanted` of the process's `total` threads are to be read. */
bool read_ahead_pays(const struct thread_reader *reader, size_t wanted, size_t total);

/*
 * The stack of a thread that `wants` refuses is not copied. What is read stays valid until
 * thread_reader_end_snapshot(). Returns whether `threads`, which it fills, lists all threads, and
 * the memory map holds all their stacks.
 */
bool read_ahead(struct thread_reader *reader,
		bool (*wants)(void *context, const struct task_summary *summary), void *context,
		struct pids *threads);

/* NULL unless the thread was proved still. Its reading is current if its progress is not 0. */
const struct remembered_thread *read_ahead_result(struct thread_reader *reader, pid_t tid);
