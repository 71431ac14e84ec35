/* One sample of a running thread, for a snapshot that may stop nothing. */
#pragma once

#include "base/buf.h"
#include "capture/process/process.h"

/*
 * Has the kernel copy the thread's registers and at most 64 KiB of its stack at a timer tick. The
 * copy is kept in `storage`. Returns -EAGAIN if the thread fell asleep first, and -EBUSY if it got
 * no CPU in time or perf is not allowed.
 */
int perf_peek(const struct process *process, pid_t tid, struct buf *storage, struct snapshot *snap);
