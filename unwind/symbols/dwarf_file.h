/*
 * A file's DWARF, inflated and opened with libdw. It is never closed: only a worker opens one,
 * and its exit returns the memory.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "unwind/binary.h"

/* All that names and lines need. Locations and macros, which are large, are never inflated. */
enum dwarf_section {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_ARANGES,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DWARF_SECTION_COUNT,
};

struct dwarf_file {
	Dwarf *dwarf;
	struct slice sections[DWARF_SECTION_COUNT];
	uint64_t code_start; /* of the lowest executable section */
	bool is_split;
	uint64_t split_base; /* its skeleton's base address */
};

/* Fills DWARF_SECTION_COUNT sections, inflated. */
int dwarf_load_sections(const struct binary *b, struct slice *sections, struct error *err);
/* NULL on failure. Borrows the sections' bytes. */
Dwarf *dwarf_over_sections(const struct slice *sections);
/*
 * The caller has filled f->sections from `b`. `alt_sections` are those of the file that dwz made,
 * or NULL. libdw is left no way to look for that by itself.
 */
int dwarf_file_open(struct dwarf_file *f, const struct binary *b, const struct slice *alt_sections,
		    struct error *err);

/* Linkers keep the DWARF of the code that they discard, and move it to address 0 or 1. */
static inline bool dwarf_file_is_live(const struct dwarf_file *f, uint64_t range_start)
{
	return range_start > 1 && range_start >= f->code_start;
}

/* Takes a table that begins with its length, which also tells the size of its offsets, 4 or 8. */
struct cursor dwarf_take_table(struct cursor *c, size_t *offset_size);
/* The value of a constant or offset attribute; 0 if it is absent. */
uint64_t die_number(Dwarf_Die *die, unsigned attribute);
