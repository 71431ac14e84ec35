/* Makes frames from what DWARF and the symbol table say of a batch. */
#pragma once

#include "unwind/symbols/name_cache.h"
#include "unwind/symbols/symtab.h"

/* A run in a frame_list: the inlined calls, innermost first, and their function. */
struct answer {
	uint32_t first, count;
};

/* Appends to `frames`, and fills answers[i], which must be zeroed, for address i. */
void answers_build(struct profile *p, const struct symtab *symtab, struct slice records,
		   struct batch batch, struct frame_list *frames, struct answer *answers);
