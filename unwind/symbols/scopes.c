#include "unwind/symbols/scopes.h"

#include <dwarf.h>

#include "unwind/symbols/ranges.h"

struct walk {
	const struct dwarf_file *file;
	struct batch batch;
	struct scope_chain *chains;
	size_t unplaced; /* addresses without a function so far */
	bool thorough;
};

/* A function, or an inlined call in it, that covers some of the addresses. */
struct scope {
	Dwarf_Die *die;
	size_t level; /* its index in a chain */
};

static bool chain_ends_in(const struct scope_chain *chain, const struct scope *scope)
{
	if (!scope)
		return chain->dies.len == 0;
	return chain->dies.len == scope->level + 1 &&
	       chain->dies.items[scope->level].addr == scope->die->addr;
}

/*
 * Appends `die` to the chains that it covers and that end in `caller`, which is NULL for a
 * function. So of functions that the linker folded into one, the first keeps the address.
 */
static bool claim(struct walk *w, Dwarf_Die *die, const struct scope *caller)
{
	uint64_t start, end;
	bool claimed = false;

	for (struct ranges r = ranges_of(w->file, die); ranges_next(&r, &start, &end);) {
		if (!dwarf_file_is_live(w->file, start))
			continue;
		BATCH_FOR_RANGE (i, w->batch, start, end) {
			if (!chain_ends_in(&w->chains[i], caller))
				continue;
			VEC_PUSH(&w->chains[i].dies, *die);
			w->unplaced -= !caller;
			claimed = true;
		}
	}
	return claimed;
}

static void find_inlined_calls(struct walk *w, Dwarf_Die *parent, const struct scope *caller,
			       int depth)
{
	Dwarf_Die die;

	if (depth > MAX_DIE_DEPTH || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && claim(w, &die, caller))
			find_inlined_calls(
				w, &die, &(struct scope){ .die = &die, .level = caller->level + 1 },
				depth + 1);
		else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
			 tag == DW_TAG_catch_block)
			find_inlined_calls(w, &die, caller, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static void find_functions(struct walk *w, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth > MAX_DIE_DEPTH || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram && claim(w, &die, NULL))
			find_inlined_calls(w, &die, &(struct scope){ .die = &die, .level = 0 },
					   depth + 1);
		if (w->thorough || tag == DW_TAG_namespace || tag == DW_TAG_module)
			find_functions(w, &die, depth + 1);
	} while (w->unplaced && dwarf_siblingof(&die, &die) == 0);
}

void scopes_find(const struct dwarf_file *f, Dwarf_Die *unit_root, struct batch batch,
		 struct scope_chain *chains)
{
	struct walk w = { .file = f, .batch = batch, .chains = chains, .unplaced = batch.len };

	find_functions(&w, unit_root, 0);
	/* Lambdas and members of local classes hide in types and functions: most of a unit. */
	w.thorough = true;
	if (w.unplaced)
		find_functions(&w, unit_root, 0);
}
