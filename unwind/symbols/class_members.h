/* Where DWARF says that a class keeps its members. It can take seconds on a large server. */
#pragma once

#include "unwind/symbols/symbol_files.h"

struct class_member {
	const char *path; /* such as "string.length"; inherited members count; NULL for none */
	/* These are found. The size stays 0 if there is no such member. */
	uint64_t offset, size;
};

/*
 * Needs symbol_files_find_dwarf() to have found some. The DWARF is read in a confined helper, so
 * damage to it, like a class that is not there, only leaves the members unfound.
 */
void class_members_find(const struct symbol_files *files, const char *class_name,
			struct class_member *members, size_t count);
