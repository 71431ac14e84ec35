/* Tells which of Python's locks a futex belongs to, and who holds it. Nothing here allocates. */
#pragma once

#include "unwind/runtimes/python/threads.h"

/* Whether a thread that sleeps on that futex waits for its turn at the GIL at `gil`. */
bool python_futex_is_gil(uint64_t gil, uint64_t futex);
/* The state of the thread that holds it, or 0. */
uint64_t python_gil_holder(struct python_memory *memory, uint64_t gil);

/* The RLock that a sleeper with that stack pointer waits for, or 0 if it waits for another thing.
 */
uint64_t python_awaited_rlock(const struct python_layout *layout, struct python_memory *memory,
			      uint64_t futex, uint64_t sp);
/* The pthread that holds it, or 0. */
uint64_t python_rlock_owner(const struct python_layout *layout, struct python_memory *memory,
			    uint64_t rlock);
