/*
 * The address ranges of a DIE. libdw reads them, except in a split unit, where they depend on
 * a skeleton that libdw has not seen.
 */
#pragma once

#include "unwind/symbols/dwarf_file.h"

struct ranges {
	const struct dwarf_file *file;
	Dwarf_Die *die;
	Dwarf_Addr base;
	enum { RANGES_BY_LIBDW, RANGES_SINGLE, RANGES_IN_LIST } source;
	ptrdiff_t position;
	struct cursor list;
	Dwarf_Half version;
	uint8_t addr_size;
};

struct ranges ranges_of(const struct dwarf_file *f, Dwarf_Die *die);
/* False at the end, or at damage. */
bool ranges_next(struct ranges *r, uint64_t *start, uint64_t *end);
