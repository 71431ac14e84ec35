/* Where DWARF says that a class keeps its members. It can take seconds on a large server. */
#pragma once

#include "unwind/symbols/sources.h"

struct member {
	const char *path; /* such as "string.length"; inherited members count; NULL for none */
	uint64_t offset,
		size; /* set by members_find(); the size stays 0 if there is no such member */
};

/*
 * Needs sources_find_dwarf() to have found some. The DWARF is read in a child process, so damage
 * to it, like a class that is not there, only leaves the members unfound.
 */
void members_find(const struct sources *sources, const char *class_name, struct member *members,
		  size_t count);
