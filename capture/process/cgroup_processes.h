/* The processes of a control group, in version 1 or 2. */
#pragma once

#include "capture/process/find.h"

/*
 * Replaces `out` by the processes of the group and of those below it, but for ourselves and our
 * children. `path` is the group's folder, or a path as /proc/PID/cgroup shows it. Ascending.
 * Returns whether there is such a group.
 */
bool find_cgroup_processes(const char *path, struct pids *out);
