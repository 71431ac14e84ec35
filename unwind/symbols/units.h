/* Which compilation unit describes an address. A zeroed index is ready for use. */
#pragma once

#include "base/map.h"
#include "unwind/symbols/batch.h"
#include "unwind/symbols/dwarf_file.h"

#define NO_UNIT UINT64_MAX

struct unit_range {
	uint64_t start, end, unit;
};

struct unit_index {
	VEC(struct unit_range) ranges;
	struct map listed; /* the units that .debug_aranges covers */
	bool has_listed, has_unlisted;
};

/* Sets units[i] to the offset of the unit for address i, or to NO_UNIT. */
void unit_index_find(struct unit_index *index, const struct dwarf_file *f, struct batch batch,
		     uint64_t *units);
/* The root DIE of the unit at that offset. */
bool unit_root(const struct dwarf_file *f, uint64_t unit, Dwarf_Die *root);
