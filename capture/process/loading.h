/* Runs a child of ours up to the moment when its libraries are mapped and none of its code has run.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Before its exec. Fails like ptrace(). If we die before PTRACE_DETACH, so does the child. */
long loading_seize(pid_t pid);
/* True if it is now stopped there; false if it has ended, and is still to be reaped. */
bool loading_run(pid_t pid);
