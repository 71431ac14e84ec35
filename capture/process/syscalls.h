/* What is known of this machine's system calls, by number. */
#pragma once

#include "samples/profile.h"

/* NULL for one in which threads hardly ever sleep. */
const char *syscall_name(long number);
/* Whether the kernel resumes it after a stop with its deadline kept, unseen by the program. */
bool syscall_survives_stop(long number);
/* Whether running it again is right after it failed with EINTR, having done nothing. */
bool syscall_may_be_repeated(long number);
/* Its name for a sample, or "syscall_N" if it has none here. 0 for a negative number. */
string_id add_syscall_name(struct profile *profile, long number);
