/* Where functions begin and end, by their .eh_frame entries. libdw does not tell. */
#pragma once

#include "unwind/binary.h"
#include "unwind/walk/rule.h"

/* The search table of .eh_frame_hdr: pairs of 32-bit offsets from `base`, to code and to an FDE. */
struct fde_table {
	uint64_t base;	  /* the elf_addr of .eh_frame_hdr */
	uint64_t entries; /* the elf_addr of the first pair */
	size_t count;
};

/* False if the binary has no such table. */
bool fde_table_of(const struct binary *binary, struct fde_table *table);
/* The extent of the entry that covers `elf_addr`; false if there is none. */
bool fde_bounds(const struct binary *binary, uint64_t elf_addr, struct code_range *range);
