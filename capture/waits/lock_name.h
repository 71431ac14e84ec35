#pragma once

#include "unwind/unwinder.h"

/* The global variable at `addr`, as "LOCK_open" or "pool+0x40"; 0 if it is in none. */
string_id lock_name(struct unwinder *unwinder, struct space *space, uint64_t addr);

struct variable {
	uint64_t addr, size;
};

/*
 * The reverse, in every file that the process has loaded: static variables may share a name. With
 * an offset, the size is 1. Returns how many it found, at most `capacity`.
 */
size_t find_variables(struct unwinder *unwinder, struct space *space, const char *name,
		      struct variable *found, size_t capacity);
