/* Finds a live thread's thread-local variables without stopping it. Nothing here allocates. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/*
 * The C library registers a list that lies in the thread's descriptor with the kernel. The first
 * function measures how far that is from the thread pointer; both return 0 if they cannot tell.
 */
uint64_t thread_pointer_distance(pid_t tid);
uint64_t thread_pointer_of(pid_t tid, uint64_t distance);
