/* Looks up batches of addresses in one file's DWARF. It lives in a helper process, until that
 * exits. */
#pragma once

#include "unwind/symbols/die_name.h"
#include "unwind/symbols/split_unit.h"
#include "unwind/symbols/units.h"

struct dwarf_reader {
	struct dwarf_file file; /* the caller opens this, and begins `split` */
	struct split_units split;
	bool met_skeleton, met_unreadable_unit, gave_a_line;
	struct unit_index units;
	struct die_namer namer;
};

/*
 * Appends records (unwind/symbols/dwarf_record.h). Only the units that are hit are read. Returns
 * false if the DWARF is of no use: it gives a line neither for these addresses nor for any other.
 */
bool dwarf_reader_describe(struct dwarf_reader *r, struct batch batch, struct buf *records);
