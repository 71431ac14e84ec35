/*
 * What DWARF says of addresses, as plain bytes without pointers or ids. A batch yields a
 * sequence of records. An address has one for each inlined call, innermost first, and one for its
 * function; they are adjacent. An address of which nothing is known has none.
 */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"

/* Whether the symbol table may know a better name. */
enum name_quality {
	NAME_FINAL,
	NAME_COMPOSED, /* from enclosing scopes: a mangled symbol also has the parameters */
	NAME_FALLBACK, /* none, or any one of an assembly routine's aliases */
};

struct dwarf_record {
	uint64_t elf_addr;
	bool inlined;
	enum name_quality quality;
	struct slice name, file;
	uint32_t line, column;
};

void dwarf_record_write(struct buf *out, const struct dwarf_record *r);
/* False at the end, or at damage. The slices point into the cursor's bytes. */
bool dwarf_record_read(struct cursor *c, struct dwarf_record *r);
