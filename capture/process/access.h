/* Finds out why the kernel refuses access to a process, and what would cure it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Whether we have it, in our own user namespace. */
bool has_capability(unsigned capability);
/* Fills `err` and returns -EPERM. `tasks_fd` is the process's /proc/PID/task. */
int explain_refusal(int tasks_fd, pid_t pid, pid_t tid, struct error *err);
/* The process that is tracing the thread, or 0. */
pid_t tracer_of(int tasks_fd, pid_t tid);
/* Fills `err` with who `tracer` is and what that means, and returns -EBUSY. */
int explain_traced(pid_t pid, pid_t tracer, struct error *err);
