/* Finds the full file systems on which a process has a file open for writing. */
#pragma once

#include "capture/process/inspector.h"
#include "samples/wait.h"

/* Emits a cause for each process and file system. Those of a network are not asked. */
void emit_full_disks(const struct inspection *inspection, const struct fact_sink *to);
