/* Tells the C library's files, glibc's and musl's, from others. */
#pragma once

#include "base/slice.h"

/* Up to glibc 2.33 the files have versions in their names, and threads have a file of their own. */
static inline bool is_c_library(struct slice path)
{
	struct slice name = slice_basename(path);

	return slice_starts_with(name, "libc.so") || slice_starts_with(name, "libc-2.") ||
	       slice_starts_with(name, "libpthread") || slice_starts_with(name, "ld-musl");
}
