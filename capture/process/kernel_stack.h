/* The kernel's own frames of a sleeping thread, for --kernel. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "samples/profile.h"

/* Fails, naming the cause, if the kernel will not show them to us. */
int kernel_stack_check(struct error *err);
/* Reads /proc/TID/stack, which does not wake the thread. Returns 0 or a negative errno. */
int kernel_stack_read(struct profile *p, int tasks_fd, pid_t tid, stack_id *out);
/* Either may be empty. `module` is in brackets, as /proc shows it. */
frame_id kernel_frame_add(struct profile *p, struct slice function, struct slice module);
/* The kernel's frames on top of the user's. */
stack_id kernel_stack_join(struct profile *p, stack_id kernel, stack_id user);
