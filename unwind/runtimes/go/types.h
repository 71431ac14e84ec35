/*
 * Reads the descriptions of types that a Go program keeps for its collector and for reflection.
 * They name each field, also of the runtime's own structs, and stripping keeps them.
 */
#pragma once

#include "unwind/walk/go_table.h"

/* A type is the elf_addr of its description. 0 stands for none, and may be passed on. */

struct go_field {
	uint64_t type;
	uint64_t offset, size;
};

/* `name` is that of a pointer type, such as "*runtime.g". */
uint64_t go_type_named(const struct go_table *table, const char *name);
/* What a pointer type points to. */
uint64_t go_type_target(const struct go_table *table, uint64_t pointer);
/* Zeroed if the type is no struct, or has no such field. */
struct go_field go_type_field(const struct go_table *table, uint64_t type, const char *name);
