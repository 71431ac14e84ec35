#include "unwind/symbols/dwarf_reader.h"

#include <dwarf.h>

#include "unwind/symbols/line_table.h"
#include "unwind/symbols/scopes.h"

#define MAX_TRIED_RANGES 64

struct placed_addr {
	uint64_t unit, elf_addr;
};

static struct position call_position(Dwarf_Die *inlined_call)
{
	return (struct position){ .file = die_number(inlined_call, DW_AT_call_file),
				  .line = die_number(inlined_call, DW_AT_call_line),
				  .column = die_number(inlined_call, DW_AT_call_column) };
}

/* `function` is NULL for code that has lines but no DIE, as assembly often does. */
static void write_level(struct dwarf_reader *r, const struct line_table *lines, uint64_t elf_addr,
			Dwarf_Die *function, struct position position, struct buf *records)
{
	CLEANUP(buf_deinit) struct buf name = { 0 };
	CLEANUP(buf_deinit) struct buf path = { 0 };
	struct dwarf_record record = { .elf_addr = elf_addr, .quality = NAME_FALLBACK };

	if (function) {
		record.inlined = dwarf_tag(function) == DW_TAG_inlined_subroutine;
		record.quality = die_name(&r->namer, function, &name);
	}
	if (position.line && line_table_path(lines, position.file, &path)) {
		r->gave_a_line = true;
		record.line = position.line;
		record.column = position.column;
	}
	record.name = buf_slice(&name);
	record.file = buf_slice(&path);
	dwarf_record_write(records, &record);
}

static void find_scopes(struct dwarf_reader *r, Dwarf_Die *root, struct batch batch,
			struct scope_chain *chains)
{
	struct split_unit *split = split_units_find(&r->split, &r->file, root);

	r->met_skeleton |= unit_is_skeleton(root);
	if (split)
		scopes_find(&split->file, &split->root, batch, chains);
	else
		scopes_find(&r->file, root, batch, chains);
}

static void describe_in_unit(struct dwarf_reader *r, uint64_t unit, struct batch batch,
			     struct buf *records)
{
	Dwarf_Die root;

	if (!unit_root(&r->file, unit, &root)) {
		r->met_unreadable_unit = true;
		return;
	}

	AUTO_FREE struct position *positions = must_alloc(batch.len, sizeof(*positions));
	AUTO_FREE struct scope_chain *chains = must_alloc(batch.len, sizeof(*chains));
	struct line_table lines;

	line_table_init(&lines, &r->file, &root);
	line_table_find(&lines, batch, positions);
	find_scopes(r, &root, batch, chains);
	for (size_t i = 0; i < batch.len; i++) {
		struct position position = positions[i];

		if (!chains[i].dies.len)
			write_level(r, &lines, batch.elf_addrs[i], NULL, position, records);
		for (size_t level = chains[i].dies.len; level-- > 0;) {
			Dwarf_Die *function = &chains[i].dies.items[level];

			write_level(r, &lines, batch.elf_addrs[i], function, position, records);
			position = call_position(function);
		}
		VEC_FREE(&chains[i].dies);
	}
	line_table_deinit(&lines);
}

static int compare_placed(const void *left, const void *right)
{
	const struct placed_addr *a = left, *b = right;

	return a->unit != b->unit ? COMPARE(a->unit, b->unit) : COMPARE(a->elf_addr, b->elf_addr);
}

/* Tells DWARF that says nothing of these addresses from DWARF that says nothing at all. */
static bool gives_any_line(struct dwarf_reader *r)
{
	CLEANUP(buf_deinit) struct buf unwanted = { 0 };
	size_t count = MIN(r->units.ranges.len, MAX_TRIED_RANGES);

	for (size_t i = 0; i < count && !r->gave_a_line; i++) {
		const struct unit_range *range =
			&r->units.ranges.items[i * r->units.ranges.len / count];

		describe_in_unit(r, range->unit,
				 (struct batch){ .elf_addrs = &range->start, .len = 1 }, &unwanted);
	}
	return r->gave_a_line;
}

bool dwarf_reader_describe(struct dwarf_reader *r, struct batch batch, struct buf *records)
{
	AUTO_FREE uint64_t *units = must_alloc(batch.len, sizeof(*units));
	AUTO_FREE uint64_t *in_unit = must_alloc(batch.len, sizeof(*in_unit));
	AUTO_FREE struct placed_addr *placed = must_alloc(batch.len, sizeof(*placed));

	unit_index_find(&r->units, &r->file, batch, units);
	for (size_t i = 0; i < batch.len; i++)
		placed[i] =
			(struct placed_addr){ .unit = units[i], .elf_addr = batch.elf_addrs[i] };
	vec_sort(placed, batch.len, sizeof(*placed), compare_placed);
	for (size_t i = 0; i < batch.len && placed[i].unit != NO_UNIT;) {
		uint64_t unit = placed[i].unit;
		size_t count = 0;

		for (; i < batch.len && placed[i].unit == unit; i++)
			in_unit[count++] = placed[i].elf_addr;
		describe_in_unit(r, unit, (struct batch){ .elf_addrs = in_unit, .len = count },
				 records);
	}
	return gives_any_line(r);
}
