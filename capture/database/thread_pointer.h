/* Finds a live thread's thread-local variables without stopping it. Nothing here allocates. */
#pragma once

#include "capture/database/remote.h"

/*
 * The C library registers a list that lies in the thread's descriptor with the kernel. The second
 * function measures how far that is from the thread pointer; all return 0 if they cannot tell.
 */
uint64_t robust_list_of(pid_t tid);
uint64_t thread_pointer_distance(pid_t tid);
uint64_t thread_pointer_of(pid_t tid, uint64_t distance);

/* How far from the thread pointer glibc keeps the value of a pthread_key_t; 0 if it cannot tell. */
int64_t thread_specific_slot(const struct remote *remote, uint64_t thread_pointer, uint64_t key);
