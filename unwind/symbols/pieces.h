/*
 * Memory that is made ready piece by piece, in a handler of SIGSEGV, as it is first touched. libdw
 * wants whole sections but reads little of them; this way a lookup costs what it reads. Only for
 * workers, and not for memory that is handed to a system call.
 */
#pragma once

#include "base/alloc.h"

/* A whole number of pages on every architecture. */
#define PIECE_SIZE (64 * KIB)

struct pieces {
	char *start; /* mapped without access */
	size_t count;
	/* Gives access to the piece, which has none yet. False ends the process. */
	bool (*prepare)(struct pieces *pieces, size_t index);

	bool *is_ready; /* `prepare` may set it for further pieces */
	struct pieces *next;
};

/* The caller has set the first three fields. The struct stays until the process ends. */
void pieces_guard(struct pieces *pieces);
