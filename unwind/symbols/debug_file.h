/*
 * Finds the files that hold a binary's debug information: in the user's folders, then inside its
 * process's root, then on the host. A file is accepted only if its build id or checksum is the
 * expected one, and one with DWARF is preferred. The caller owns the result, which is NULL if
 * there is none.
 */
#pragma once

#include "unwind/binary.h"

#define MAX_DEBUG_DIRS 16

struct debug_dirs {
	const char *paths[MAX_DEBUG_DIRS];
	size_t count;
};

/* By build id, then by .gnu_debuglink. */
struct binary *debug_file_find(const struct debug_dirs *dirs, const struct binary *b);
/* For a binary that is not at hand: the best file with its build id, which may be itself. */
struct binary *debug_file_find_by_id(const struct debug_dirs *dirs, const char *path,
				     const char *build_id);

/* The file to which dwz moved what a debug file shares with others. */
struct alt_link {
	const char *path; /* in the debug file's memory */
	char build_id[2 * MAX_BUILD_ID_LEN + 1];
};

/* False if `debug` needs no such file. */
bool debug_file_alt_link(const struct binary *debug, struct alt_link *link);
/* `debug` may be `b` itself. */
struct binary *debug_file_find_alt(const struct debug_dirs *dirs, const struct binary *b,
				   const struct binary *debug, const struct alt_link *link);

/* MiniDebugInfo: a symbol table, packed into .gnu_debugdata. */
struct binary *debug_file_unpack_mini(const struct binary *b);
/* Any ELF file, in a root or, with -1, on the host. */
struct binary *debug_file_open(int root_fd, const char *path);
