/* Where functions begin and end, by their .eh_frame entries. libdw does not tell. */
#pragma once

#include "unwind/binary.h"
#include "unwind/walk/rule.h"

/* As in .eh_frame_hdr: an ascending array of struct fde_entry, not aligned. */
struct fde_table {
	uint64_t base; /* an elf_addr */
	struct slice entries;
};

/* Makes a table for a binary without .eh_frame_hdr, such as gcc links with -static. */
void fde_index_prepare(struct binary *binary);
/* False if the binary has no such table. */
bool fde_table_of(const struct binary *binary, struct fde_table *table);
/* The extent of the entry that covers `elf_addr`; false if there is none. */
bool fde_bounds(const struct binary *binary, uint64_t elf_addr, struct code_range *range);
