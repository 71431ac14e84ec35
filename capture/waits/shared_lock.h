/* Tells which other process a lock in shared memory can belong to. All processes must be live. */
#pragma once

#include "capture/process/inspector.h"

/* Whether `other` maps the memory at `addr` too, and gives its threads ids of the same namespace.
 */
bool shares_lock(const struct observed_process *process, uint64_t addr,
		 const struct observed_process *other);
/*
 * The process of the thread whose id the lock holds, if that is worth reading: the id is one of
 * our own namespace, and the process maps the same memory. Otherwise 0.
 */
pid_t process_sharing_lock(const struct observed_process *process, uint64_t addr, pid_t owner);
