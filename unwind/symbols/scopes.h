/* The function that holds an address, and the calls that were inlined there. */
#pragma once

#include "unwind/symbols/batch.h"
#include "unwind/symbols/dwarf_file.h"

/* Deeper nesting of DIEs than this is taken for damage. */
#define MAX_DIE_DEPTH 1024

struct scope_chain {
	VEC(Dwarf_Die) dies; /* the function first, the innermost inlined call last */
};

/* Fills chains[i], which must be zeroed, for address i of a batch that lies in this unit. */
void scopes_find(const struct dwarf_file *f, Dwarf_Die *unit_root, struct batch batch,
		 struct scope_chain *chains);
