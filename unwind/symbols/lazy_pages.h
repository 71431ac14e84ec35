/*
 * Memory whose pages get their content when they are first touched, in a handler of SIGSEGV. libdw
 * wants whole sections but reads little of them, and this way a lookup costs only what it reads.
 * It is only for helper processes, and such memory must not be handed to a system call.
 */
#pragma once

#include "base/alloc.h"

/* A multiple of the page size of every processor. */
#define LAZY_PAGE_SIZE (64 * KIB)

struct lazy_pages {
	char *start; /* mapped without access */
	size_t count;
	/* Gives access to a page that has none yet. Returning false ends the process. */
	bool (*prepare)(struct lazy_pages *pages, size_t index);

	bool *is_ready; /* `prepare` may set it for further pages */
	struct lazy_pages *next;
};

/* The caller has set the first three fields. The struct stays until the process ends. */
void lazy_pages_guard(struct lazy_pages *pages);
