#include "unwind/symbols/units.h"

static void add_range(struct unit_index *index, const struct dwarf_file *f, struct unit_range range)
{
	if (dwarf_file_is_live(f, range.start) && range.start < range.end)
		VEC_PUSH(&index->ranges, range);
}

static void read_arange_table(struct unit_index *index, const struct dwarf_file *f,
			      struct cursor *section)
{
	size_t table_start = section->pos, offset_size;
	struct cursor c = dwarf_take_table(section, &offset_size);
	size_t length_size = section->pos - table_start - c.len;
	uint64_t version = cursor_uint(&c, 2);
	uint64_t unit = cursor_uint(&c, offset_size);
	size_t addr_size = cursor_uint(&c, 1);
	size_t segment_size = cursor_uint(&c, 1);

	if (version != 2 || (addr_size != 4 && addr_size != 8) || segment_size)
		return;
	cursor_take(&c, -(length_size + c.pos) % (2 * addr_size));
	/* To the table's end, not to a pair of zeros: discarded code can look like one. */
	while (cursor_left(&c) >= 2 * addr_size) {
		uint64_t start = cursor_uint(&c, addr_size);

		add_range(index, f,
			  (struct unit_range){ .start = start,
					       .end = start + cursor_uint(&c, addr_size),
					       .unit = unit });
	}
	map_slot(&index->listed, unit);
}

static void add_listed_units(struct unit_index *index, const struct dwarf_file *f)
{
	struct slice aranges = f->sections[DEBUG_ARANGES];

	for (struct cursor c = cursor_over(aranges.ptr, aranges.len); cursor_left(&c);)
		read_arange_table(index, f, &c);
	index->has_listed = true;
}

bool unit_root(const struct dwarf_file *f, uint64_t unit, Dwarf_Die *root)
{
	Dwarf_Off next;
	size_t header_size;

	/*
	 * libdw reads the header of each unit before the one that it is asked for. Asking first
	 * keeps the reads in order, which spares a lazy section from being inflated twice.
	 */
	dwarf_offdie(f->dwarf, unit, root);
	return dwarf_nextcu(f->dwarf, unit, &next, &header_size, NULL, NULL, NULL) == 0 &&
	       dwarf_offdie(f->dwarf, unit + header_size, root);
}

static void add_unit(struct unit_index *index, const struct dwarf_file *f, uint64_t unit)
{
	Dwarf_Addr base, start, end;
	Dwarf_Die root;

	if (!unit_root(f, unit, &root))
		return;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(&root, at, &base, &start, &end)) > 0;)
		add_range(index, f,
			  (struct unit_range){ .start = start, .end = end, .unit = unit });
}

/* clang writes no .debug_aranges, and a program can mix its objects with gcc's. */
static void add_unlisted_units(struct unit_index *index, const struct dwarf_file *f)
{
	for (Dwarf_Off unit = 0, next;
	     dwarf_nextcu(f->dwarf, unit, &next, NULL, NULL, NULL, NULL) == 0 && next > unit;
	     unit = next)
		if (!map_find(&index->listed, unit))
			add_unit(index, f, unit);
	index->has_unlisted = true;
}

/*
 * Returns whether every address has a unit. Several units can claim one inline function; the
 * linker kept the first one's copy.
 */
static bool assign_units(const struct unit_index *index, struct batch batch, uint64_t *units)
{
	size_t assigned = 0;

	for (size_t i = 0; i < batch.len; i++)
		units[i] = NO_UNIT;
	VEC_FOR_EACH (range, &index->ranges) {
		BATCH_FOR_RANGE (i, batch, range->start, range->end) {
			if (units[i] == NO_UNIT) {
				units[i] = range->unit;
				assigned++;
			}
		}
	}
	return assigned == batch.len;
}

void unit_index_find(struct unit_index *index, const struct dwarf_file *f, struct batch batch,
		     uint64_t *units)
{
	if (!index->has_listed)
		add_listed_units(index, f);
	if (!assign_units(index, batch, units) && !index->has_unlisted) {
		add_unlisted_units(index, f);
		assign_units(index, batch, units);
	}
}
