#include "unwind/walk/fde_index.h"

#include <dwarf.h>

#include "base/cursor.h"

#define TABLE_ENTRY_SIZE 8

static struct cursor cursor_at(const struct binary *binary, uint64_t elf_addr)
{
	struct slice bytes = binary_bytes_at(binary, elf_addr);

	return cursor_over(bytes.ptr, bytes.len);
}

static size_t encoded_size(uint8_t encoding)
{
	switch (encoding & 7) {
	case DW_EH_PE_udata2:
		return 2;
	case DW_EH_PE_udata4:
		return 4;
	default:
		return 8;
	}
}

bool fde_table_of(const struct binary *binary, struct fde_table *table)
{
	const GElf_Phdr *segment = binary_segment(binary, PT_GNU_EH_FRAME);

	if (!segment)
		return false;

	struct cursor c = cursor_at(binary, segment->p_vaddr);
	uint8_t version = cursor_uint(&c, 1);
	uint8_t pointer_encoding = cursor_uint(&c, 1);
	uint8_t count_encoding = cursor_uint(&c, 1);
	uint8_t table_encoding = cursor_uint(&c, 1);

	cursor_take(&c, encoded_size(pointer_encoding));
	table->count = cursor_uint(&c, encoded_size(count_encoding));
	table->base = segment->p_vaddr;
	table->entries = segment->p_vaddr + c.pos;
	return !c.failed && version == 1 &&
	       table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
	       table->count <= cursor_left(&c) / TABLE_ENTRY_SIZE;
}

/* The size of the addresses in the FDEs that use this CIE: its augmentation's R says. */
static size_t fde_address_size(const struct binary *binary, uint64_t cie_addr)
{
	struct cursor c = cursor_at(binary, cie_addr);

	cursor_take(&c, 9); /* length, id, version */

	const char *letters = (const char *)c.data + c.pos;

	while (cursor_uint(&c, 1))
		;
	if (c.failed || *letters++ != 'z')
		return 8;
	for (int field = 0; field < 4; field++) /* two alignments, return column, data length */
		cursor_varint(&c);
	for (; *letters; letters++) {
		if (*letters == 'R')
			return encoded_size(cursor_uint(&c, 1));
		if (*letters == 'P')
			cursor_take(&c, encoded_size(cursor_uint(&c, 1)));
		else if (*letters == 'L')
			cursor_take(&c, 1);
	}
	return 8;
}

static uint64_t fde_code_len(const struct binary *binary, uint64_t fde_addr)
{
	struct cursor c = cursor_at(binary, fde_addr);

	cursor_take(&c, 4);

	size_t size = fde_address_size(binary, fde_addr + 4 - cursor_uint(&c, 4));

	cursor_take(&c, size);
	return cursor_uint(&c, size);
}

bool fde_bounds(const struct binary *binary, uint64_t elf_addr, struct code_range *range)
{
	struct fde_table table;
	uint64_t fde_addr = 0;

	if (!fde_table_of(binary, &table))
		return false;

	struct cursor c = cursor_at(binary, table.entries);

	for (size_t low = 0, high = table.count; low < high;) {
		size_t middle = (low + high) / 2;

		c.pos = middle * TABLE_ENTRY_SIZE;

		uint64_t start = table.base + (int32_t)cursor_uint(&c, 4);

		if (start > elf_addr) {
			high = middle;
		} else {
			low = middle + 1;
			range->start = start;
			fde_addr = table.base + (int32_t)cursor_uint(&c, 4);
		}
	}
	if (!fde_addr)
		return false;
	range->end = range->start + fde_code_len(binary, fde_addr);
	return elf_addr < range->end;
}
