/*
 * Finds the files that hold a binary's debug information: inside its process's root first, then
 * on the host. A file is accepted only if its build id or checksum is the expected one.
 * The caller owns the result, which is NULL if there is none.
 */
#pragma once

#include "unwind/binary.h"

/* By build id, then by .gnu_debuglink. */
struct binary *debug_file_find(const struct binary *b);
/* The file to which dwz moved what `debug` shares with others. `debug` may be `b` itself. */
struct binary *debug_file_find_alt(const struct binary *b, const struct binary *debug);
