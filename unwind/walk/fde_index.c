#include "unwind/walk/fde_index.h"

#include <dwarf.h>

#include "base/cursor.h"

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

	if (binary->fde_entries.len) {
		table->base = binary->segments.items[0].p_vaddr;
		table->entries =
			(struct slice){ (const char *)binary->fde_entries.items,
					binary->fde_entries.len * sizeof(struct fde_entry) };
		return true;
	}
	if (!segment)
		return false;

	struct cursor c = cursor_at(binary, segment->p_vaddr);
	uint8_t version = cursor_uint(&c, 1);
	uint8_t pointer_encoding = cursor_uint(&c, 1);
	uint8_t count_encoding = cursor_uint(&c, 1);
	uint8_t table_encoding = cursor_uint(&c, 1);

	cursor_take(&c, encoded_size(pointer_encoding));

	uint32_t count = cursor_uint(&c, encoded_size(count_encoding));

	table->base = segment->p_vaddr;
	table->entries = cursor_slice(&c, count * sizeof(struct fde_entry));
	return !c.failed && version == 1 && table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
}

/* The encoding of the addresses in the FDEs that use this CIE: its augmentation's R says. */
static uint8_t fde_encoding(const struct binary *binary, uint64_t cie_addr)
{
	struct cursor c = cursor_at(binary, cie_addr);

	cursor_take(&c, 9); /* length, id, version */

	const char *letters = (const char *)c.data + c.pos;

	while (cursor_uint(&c, 1))
		;
	if (c.failed || *letters++ != 'z')
		return DW_EH_PE_absptr;
	for (int field = 0; field < 4; field++) /* two alignments, return column, data length */
		cursor_varint(&c);
	for (; *letters; letters++) {
		if (*letters == 'R')
			return cursor_uint(&c, 1);
		if (*letters == 'P')
			cursor_take(&c, encoded_size(cursor_uint(&c, 1)));
		else if (*letters == 'L')
			cursor_take(&c, 1);
	}
	return DW_EH_PE_absptr;
}

static struct code_range fde_range(const struct binary *binary, uint64_t fde_addr)
{
	struct cursor c = cursor_at(binary, fde_addr);

	cursor_take(&c, 4);

	uint8_t encoding = fde_encoding(binary, fde_addr + 4 - cursor_uint(&c, 4));
	size_t size = encoded_size(encoding);
	uint64_t start = cursor_uint(&c, size);

	if (encoding & DW_EH_PE_pcrel)
		start = fde_addr + 8 + (size == 4 ? (uint64_t)(int32_t)start : start);
	return (struct code_range){ .start = start, .end = start + cursor_uint(&c, size) };
}

static int compare_entries(const void *a, const void *b)
{
	return COMPARE(((const struct fde_entry *)a)->code, ((const struct fde_entry *)b)->code);
}

void fde_index_prepare(struct binary *binary)
{
	struct fde_table table;
	GElf_Shdr section;

	if (fde_table_of(binary, &table) || !binary->segments.len ||
	    !binary_section(binary, ".eh_frame", &section))
		return;

	uint64_t base = binary->segments.items[0].p_vaddr;
	struct cursor c = cursor_at(binary, section.sh_addr);

	for (c.len = MIN(c.len, section.sh_size); cursor_left(&c);) {
		uint64_t entry_addr = section.sh_addr + c.pos;
		struct slice entry = cursor_slice(&c, cursor_uint(&c, 4));

		if (entry.len > 4 && memcmp(entry.ptr, "\0\0\0", 4) != 0) /* not a CIE */
			VEC_PUSH(&binary->fde_entries,
				 { .code = (int32_t)(fde_range(binary, entry_addr).start - base),
				   .fde = (int32_t)(entry_addr - base) });
	}
	VEC_SORT(&binary->fde_entries, compare_entries);
}

bool fde_bounds(const struct binary *binary, uint64_t elf_addr, struct code_range *range)
{
	struct fde_table table;
	uint64_t fde_addr = 0;

	if (!fde_table_of(binary, &table))
		return false;

	struct cursor c = cursor_over(table.entries.ptr, table.entries.len);

	for (size_t low = 0, high = c.len / sizeof(struct fde_entry); low < high;) {
		size_t middle = (low + high) / 2;

		c.pos = middle * sizeof(struct fde_entry);

		uint64_t start = table.base + (int32_t)cursor_uint(&c, 4);

		if (start > elf_addr) {
			high = middle;
		} else {
			low = middle + 1;
			fde_addr = table.base + (int32_t)cursor_uint(&c, 4);
		}
	}
	if (!fde_addr)
		return false;
	*range = fde_range(binary, fde_addr);
	return range->start <= elf_addr && elf_addr < range->end;
}
