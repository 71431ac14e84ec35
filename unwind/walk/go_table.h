/* The function table of a Go program (.gopclntab, Go 1.18 and later), which stripping keeps. */
#pragma once

#include "unwind/arch.h"
#include "unwind/binary.h"
#include "unwind/walk/rule.h"

/* Borrows from the binary. */
struct go_table {
	uint64_t text; /* the elf_addr from which functions count */
	uint64_t function_count;
	uint8_t pc_unit;
	uint8_t flags_at; /* in a function's record */
	struct slice names, units, files, programs, functions;
};

struct go_place {
	struct slice function;
	struct slice file; /* empty inside an inlined call, whose line is not the function's */
	uint32_t line;
};

/* False if the binary has no table of a known version. */
bool go_table_init(struct go_table *table, const struct binary *binary);
/* False if `elf_addr` is in no Go function. */
bool go_table_find(const struct go_table *table, uint64_t elf_addr, struct go_place *place);
/* A new rule, or NULL if `elf_addr` is in no Go function. */
struct rule *rule_from_go_table(const struct go_table *table, const struct arch *arch,
				uint64_t elf_addr, bool interrupted);
