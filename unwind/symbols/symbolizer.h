/*
 * Turns addresses into names, inlined calls and source lines. Addresses are asked for in batches,
 * so that each file is read once for all of them, and each distinct address is looked up once.
 */
#pragma once

#include "samples/profile.h"
#include "unwind/binary.h"

struct symbol_options {
	bool no_lines; /* names from symbol tables alone: DWARF is not read */
	const struct notices *notices;
	int patience_s; /* for the DWARF of one file in one batch; 0 means a minute */
};

struct symbolizer;

/* Borrows `p`. Every binary that is passed in must outlive the symbolizer. */
struct symbolizer *symbolizer_create(struct profile *p, const struct symbol_options *options);
void symbolizer_destroy(struct symbolizer *s);

/* `elf_addr` is the address to look up: for a return address, one less. */
void symbolizer_want(struct symbolizer *s, struct binary *binary, uint64_t elf_addr);
/* Looks up all that was wanted since the last call. A bad file costs only its own names. */
void symbolizer_resolve(struct symbolizer *s);

/*
 * What is known of an address that was resolved: the inlined calls, innermost first, and last
 * the function that holds them. Only name, signature, file, line, column and flags are set.
 * Returns their number, 0 if nothing is known. Valid until the next symbolizer_resolve().
 */
size_t symbolizer_frames(struct symbolizer *s, const struct binary *binary, uint64_t elf_addr,
			 const struct frame **frames);

/* For the walker, which needs these only where a binary has no .eh_frame entry. */

/* The binary's separate debug file, or NULL. Owned by the symbolizer. */
struct binary *symbolizer_debug_file(struct symbolizer *s, struct binary *binary);
/* The extent of the function symbol that holds `elf_addr`; false if there is none. */
bool symbolizer_function_bounds(struct symbolizer *s, struct binary *binary, uint64_t elf_addr,
				uint64_t *start, uint64_t *end);
