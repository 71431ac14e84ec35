/* Opens the very file that a live process has mapped, whatever has become of its path. */
#pragma once

#include "capture/process/process.h"

/* The binary behind a region of code, or NULL. It belongs to the process's unwinder. */
struct binary *mapped_file_open(struct process *process, const struct region *region);
