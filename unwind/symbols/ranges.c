#include "unwind/symbols/ranges.h"

#include <dwarf.h>

/* The offset of list `index`, which the table at the start of .debug_rnglists.dwo tells. */
static uint64_t indexed_list_offset(struct slice section, uint64_t index)
{
	struct cursor all = cursor_over(section.ptr, section.len);
	size_t offset_size;
	struct cursor table = dwarf_take_table(&all, &offset_size);

	cursor_take(&table, 8); /* version, sizes of addresses and segments, count */

	uint64_t table_start = all.pos - table.len + table.pos;

	cursor_take(&table, index * offset_size);

	uint64_t offset = cursor_uint(&table, offset_size);

	return table.failed ? UINT64_MAX : table_start + offset;
}

static uint64_t take_addr(struct ranges *r)
{
	return cursor_uint(&r->list, r->addr_size);
}

static uint64_t indexed_addr(struct ranges *r, uint64_t index)
{
	struct slice addrs = r->file->sections[DEBUG_ADDR];
	struct cursor c = cursor_over(addrs.ptr, addrs.len);

	cursor_take(&c, index * r->addr_size);

	uint64_t addr = cursor_uint(&c, r->addr_size);

	r->list.failed |= c.failed;
	return addr;
}

static uint64_t take_indexed_addr(struct ranges *r)
{
	return indexed_addr(r, cursor_varint(&r->list));
}

/* libdw would look for the skeleton to interpret these values. */
static struct cursor value_of(const struct ranges *r, const Dwarf_Attribute *attribute)
{
	return cursor_over(attribute->valp, slice_end(r->file->sections[DEBUG_INFO]) -
						    (const char *)attribute->valp);
}

static bool read_addr(struct ranges *r, unsigned name, Dwarf_Addr *addr)
{
	Dwarf_Attribute found;

	if (!dwarf_attr(r->die, name, &found))
		return false;
	r->list = value_of(r, &found);
	if (found.form == DW_FORM_addr)
		*addr = take_addr(r);
	else if (found.form == DW_FORM_addrx || found.form == DW_FORM_GNU_addr_index)
		*addr = take_indexed_addr(r);
	else if (found.form >= DW_FORM_addrx1 && found.form <= DW_FORM_addrx4)
		*addr = indexed_addr(r, cursor_uint(&r->list, found.form - DW_FORM_addrx1 + 1));
	else
		return false;
	return !r->list.failed;
}

static bool read_single_range(struct ranges *r, uint64_t *start, uint64_t *end)
{
	if (r->position++ || !read_addr(r, DW_AT_low_pc, start))
		return false;
	if (!read_addr(r, DW_AT_high_pc, end))
		*end = *start + die_number(r->die, DW_AT_high_pc);
	return true;
}

struct ranges ranges_of(const struct dwarf_file *f, Dwarf_Die *die)
{
	struct ranges r = { .file = f, .die = die, .base = f->split_base };
	uint8_t offset_size;
	Dwarf_Attribute found;

	if (!f->is_split ||
	    dwarf_cu_info(die->cu, &r.version, NULL, NULL, NULL, NULL, &r.addr_size, &offset_size))
		return r;
	r.addr_size = r.addr_size == 4 ? 4 : 8;
	r.source = dwarf_attr(die, DW_AT_ranges, &found) ? RANGES_IN_LIST : RANGES_SINGLE;
	if (r.source == RANGES_SINGLE)
		return r;

	struct slice section = f->sections[r.version >= 5 ? DEBUG_RNGLISTS : DEBUG_RANGES];
	struct cursor value = value_of(&r, &found);

	r.list = cursor_over(section.ptr, section.len);
	cursor_take(&r.list, found.form == DW_FORM_rnglistx
				     ? indexed_list_offset(section, cursor_varint(&value))
				     : cursor_uint(&value, offset_size == 8 ? 8 : 4));
	return r;
}

/* Both leave the range empty for an entry that only sets the base, and return false at the end. */
static bool take_pair(struct ranges *r, uint64_t *start, uint64_t *end)
{
	uint64_t first = take_addr(r), second = take_addr(r);

	if (first == (r->addr_size == 4 ? UINT32_MAX : UINT64_MAX)) {
		r->base = second;
	} else {
		*start = r->base + first;
		*end = r->base + second;
	}
	return first || second;
}

static bool take_entry(struct ranges *r, uint64_t *start, uint64_t *end)
{
	uint8_t kind = cursor_uint(&r->list, 1);

	switch (kind) {
	case DW_RLE_base_addressx:
		r->base = take_indexed_addr(r);
		return true;
	case DW_RLE_base_address:
		r->base = take_addr(r);
		return true;
	case DW_RLE_offset_pair:
		*start = r->base + cursor_varint(&r->list);
		*end = r->base + cursor_varint(&r->list);
		return true;
	case DW_RLE_startx_endx:
	case DW_RLE_startx_length:
		*start = take_indexed_addr(r);
		*end = kind == DW_RLE_startx_endx ? take_indexed_addr(r)
						  : *start + cursor_varint(&r->list);
		return true;
	case DW_RLE_start_end:
	case DW_RLE_start_length:
		*start = take_addr(r);
		*end = kind == DW_RLE_start_end ? take_addr(r) : *start + cursor_varint(&r->list);
		return true;
	default:
		return false;
	}
}

bool ranges_next(struct ranges *r, uint64_t *start, uint64_t *end)
{
	if (r->source == RANGES_SINGLE)
		return read_single_range(r, start, end);
	if (r->source == RANGES_BY_LIBDW) {
		r->position = dwarf_ranges(r->die, r->position, &r->base, start, end);
		return r->position > 0;
	}
	*start = *end = 0;
	return (r->version >= 5 ? take_entry : take_pair)(r, start, end) && !r->list.failed;
}
