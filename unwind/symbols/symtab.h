/* Function names and extents from ELF symbol tables. A symbol covers exactly its size. */
#pragma once

#include "unwind/binary.h"
#include "unwind/symbols/batch.h"

struct symbol {
	const char *name; /* in the file's memory; NULL for "no symbol" */
	uint64_t start, end;
	uint8_t binding;  /* STB_... */
	uint8_t type;	  /* STT_...; the code of an STT_GNU_IFUNC only chooses the function */
	bool has_aliases; /* the same code has other names too */
};

struct symtab {
	VEC(struct symbol_section) sections;
	VEC(struct extent) extents; /* sorted when first needed */
	bool has_extents;
};

/* Borrows both files. `debug` may be NULL. */
void symtab_init(struct symtab *t, const struct binary *b, const struct binary *debug);
void symtab_deinit(struct symtab *t);

/* Fills found[i], which must be zeroed, for address i, in one pass over the tables. */
void symtab_find(const struct symtab *t, struct batch batch, struct symbol *found);
/* For callers that cannot gather their addresses first. */
bool symtab_bounds(struct symtab *t, uint64_t elf_addr, uint64_t *start, uint64_t *end);

/* See symbolizer_data_symbol() and symbolizer_next_function(). */
bool symtab_find_data(const struct symtab *t, uint64_t elf_addr, struct symbol *found);
bool symtab_next_function(const struct symtab *t, size_t *position, struct symbol *found);
