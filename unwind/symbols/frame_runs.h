/* Makes frames from what DWARF and the symbol table say of a batch. */
#pragma once

#include "unwind/symbols/name_cache.h"
#include "unwind/symbols/symtab.h"

/* The frames of one address in a frame_list: the inlined calls, innermost first, and their
 * function. */
struct frame_run {
	uint32_t first, count;
};

/* Appends to `frames`, and fills runs[i], which must be zeroed, for address i. */
void frame_runs_build(struct profile *p, const struct symtab *symtab, struct slice records,
		      struct batch batch, struct frame_list *frames, struct frame_run *runs);
