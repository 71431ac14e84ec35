/* The freezer of cgroup version 1 leaves its threads in state D, though they wait for no disk. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* False also if that cannot be told, as when the freezer is not mounted in the usual place. */
bool freezer_holds(int tasks_fd, pid_t tid);
