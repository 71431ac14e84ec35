/* Finds a live process's perf map: /tmp/perf-PID.map, with the root and the pid that it sees. */
#pragma once

#include <sys/types.h>

/*
 * `live_fd` is /proc/TID of a thread that has not exited. Returns the descriptor, or -1 unless it
 * is a regular file that the process's user or root has written since the process began.
 */
int perf_map_file_open(int tasks_fd, pid_t pid, int live_fd);
