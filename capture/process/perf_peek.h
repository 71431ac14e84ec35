/* Reads a running thread without a stop, by one sample of perf. */
#pragma once

#include "base/buf.h"
#include "capture/process/task.h"
#include "unwind/snapshot.h"

/*
 * Has the kernel copy the thread's registers and at most 64 KiB of its stack at a timer tick. The
 * copy is kept in `storage`. Returns
 *
 *     -EAGAIN       if the thread fell asleep first
 *     -EBUSY        if it got no CPU in time
 *     -EINPROGRESS  if it is busy in the kernel, where we may not sample
 *     -ENOTSUP      if perf cannot be used
 */
int perf_peek(struct task_files *files, int64_t patience_ns, struct buf *storage,
	      struct snapshot *snap);
