/*
 * Reads the function table of a Go program (.gopclntab), which stripping keeps. Its layout changed
 * in Go 1.16, 1.18, 1.20 and 1.26.
 */
#pragma once

#include "unwind/arch.h"
#include "unwind/binary.h"
#include "unwind/walk/rule.h"

/* The N of each Go 1.N whose runtime is understood. */
#define GO_OLDEST 13
#define GO_NEWEST 26
/* From here to the newest, so are inlined calls, types and goroutines. */
#define GO_OLDEST_WITH_MODULE 18
/* A format for the binary's path and SLICE_ARGS(go_version_of()). */
#define GO_NOT_UNDERSTOOD                                                                          \
	"%s is a Go program (%.*s) that is not understood; those of Go 1.13 to 1.26 are"

/* It borrows from the binary. */
struct go_table {
	const struct binary *binary;
	const struct go_layout *layout;
	unsigned version; /* the N of Go 1.N */
	uint64_t header;  /* its elf_addr */
	uint64_t text;	  /* the elf_addr from which functions count */
	uint64_t function_count;
	uint8_t pc_unit;
	struct slice names, units, files, programs, index, records;

	/* These come from the linker's description of the module, and are 0 where that is unknown.
	 */
	struct slice function_data;
	uint64_t types;		 /* the elf_addr from which types and their names count */
	struct slice type_links; /* 4-byte offsets of types, in the order of their names */
	uint8_t wrapper_kind;
};

struct go_place {
	struct slice function;
	struct slice file; /* without `function_data`, it is empty inside an inlined call */
	uint32_t line;
	uint64_t inlined_at; /* an elf_addr whose place is the caller's; 0 if it is not inlined */
	bool is_wrapper;     /* the compiler made it, and Go's own backtraces leave it out */
};

struct go_function {
	const char *name;
	uint64_t start, end;
	uint32_t argument_bytes; /* of its parameters and results, where those are on the stack */
	bool is_assembly;
	bool is_generated; /* a wrapper, which may have the name of the function that it calls */
};

/* Returns the version that built a Go program, such as "go1.21.3"; empty for any other binary. */
struct slice go_version_of(const struct binary *binary);
/* The pointer that the file has at `elf_addr`, as an elf_addr. */
uint64_t go_pointer_at(const struct binary *binary, uint64_t elf_addr);
/* False if the binary has no table that is understood. */
bool go_table_init(struct go_table *table, const struct binary *binary);

/* False if `elf_addr` is in no Go function. */
bool go_table_find(const struct go_table *table, uint64_t elf_addr, struct go_place *place);
bool go_table_function_at(const struct go_table *table, uint64_t elf_addr, struct go_function *out);
/* The first of that name. It looks at one function after another, and the runtime's come early. */
bool go_table_function_named(const struct go_table *table, const char *name,
			     struct go_function *out);
/* `index` is below `function_count`. False for a damaged entry, or one that is not Go's code. */
bool go_table_function(const struct go_table *table, size_t index, struct go_function *out);
/* A new rule, or NULL if `elf_addr` is in no Go function. */
struct rule *rule_from_go_table(const struct go_table *table, const struct arch *arch,
				uint64_t elf_addr, bool interrupted);
