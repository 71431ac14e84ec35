/*
 * A file's DWARF, inflated and opened with libdw. It is never closed: only a helper process opens
 * one, and its exit returns the memory.
 */
#pragma once

#include "base/cursor.h"
#include "unwind/symbols/dwarf_image.h"

struct dwarf_file {
	Dwarf *dwarf;
	struct slice sections[DWARF_SECTION_COUNT];
	uint64_t code_start;
	bool is_split;
	uint64_t split_base; /* its skeleton's base address */
};

/* The address of the lowest executable section, for f->code_start. */
uint64_t dwarf_code_start(const struct binary *b);
/*
 * `alt` is the image of the file that dwz made, or NULL. libdw is left no way to look for that by
 * itself.
 */
int dwarf_file_open(struct dwarf_file *f, struct dwarf_image *image, struct dwarf_image *alt,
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
