/* Finds a live process's perf map: /tmp/perf-PID.map, with the root and the pid that it sees. */
#pragma once

#include "unwind/space.h"

/*
 * `space` is a struct process's. Returns the descriptor, or -1 unless it is a regular file that
 * the process's user or root has written since the process began.
 */
int perf_map_file_open(struct space *space);
