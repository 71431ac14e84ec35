/* Takes from a helper process all that it does not need to parse what it already has. */
#pragma once

#include "base/error.h"

/*
 * From now on the calling process, which must have one thread, can only compute, map memory and
 * use the descriptors that it has or is sent. Every other system call fails with EPERM, so it can
 * open no file and no socket, and can neither start nor signal a process. It has no capabilities,
 * is the user nobody if it was root, shares no memory with its parent, and leaves no core dump. It
 * still dies with its parent.
 *
 * An error means that there are no seccomp filters, or no /proc. All the rest was still done.
 */
int confine_process(struct error *err);
