/* Opens the very file that a live process has mapped, whatever has become of its path. */
#pragma once

#include <sys/types.h>

#include "unwind/unwinder.h"

/*
 * Returns the binary behind a region of code, which belongs to the unwinder, or NULL. `tid` is any
 * thread of the process that has not exited.
 */
struct binary *mapped_file_open(struct space *space, struct unwinder *unwinder, pid_t tid,
				const struct region *region);
/* The same for the vDSO. `space` is NULL if the process has gone. */
struct binary *mapped_vdso_open(struct unwinder *unwinder, struct space *space,
				const struct region *region);
