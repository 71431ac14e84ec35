/*
 * Maps a file that someone else may cut short at any time, as cp does when it overwrites one.
 * What is no longer there reads as zeros, like any other damage, instead of raising SIGBUS.
 */
#pragma once

#include <stddef.h>

/* Private and writable. NULL on failure. */
void *file_map(int fd, size_t size);
void file_unmap(const void *bytes);
