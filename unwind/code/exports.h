/* Finds a program's exported symbols by name. A stripped server still has them, for its plugins. */
#pragma once

#include "unwind/binary.h"

struct exports {
	const struct binary *binary;
	struct slice symbols, names, hash_table;
};

/* Borrows the binary. */
void exports_init(struct exports *exports, const struct binary *binary);
/* Over its full symbol table instead, which is slow to search, and empty if it was stripped. */
void exports_init_unexported(struct exports *exports, const struct binary *binary);
/* False unless the program defines it. */
bool exports_find(const struct exports *exports, const char *name, Elf64_Sym *symbol);
