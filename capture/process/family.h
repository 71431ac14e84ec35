/* A process and its descendants. */
#pragma once

#include "capture/process/find.h"

/* Replaces `out` by `root` and all that descend from it, but for ourselves and our own. */
void find_family(pid_t root, struct pids *out);
