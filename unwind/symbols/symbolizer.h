/*
 * Turns addresses into names, inlined calls and source lines. Addresses are asked for in batches,
 * so that each file is read once for all of them, and each distinct address is looked up once.
 */
#pragma once

#include "samples/profile.h"
#include "unwind/symbols/symbol_options.h"
#include "unwind/symbols/symtab.h"

struct symbolizer;

/* Borrows `p`. Every binary that is passed in must outlive the symbolizer. */
struct symbolizer *symbolizer_create(struct profile *p, const struct symbol_options *options);
void symbolizer_destroy(struct symbolizer *s);
/* Frees all frames, between two batches. Debug information stays open. */
void symbolizer_forget(struct symbolizer *s);
/* Has this constant said at the end, in place of a hint about a debug package. Ignores NULL. */
void symbolizer_prefer_hint(struct symbolizer *s, const char *hint);

/*
 * Says that addresses of this binary will be wanted. If its DWARF is compressed and the cache has
 * no names for it, another CPU starts to inflate it. It waits for neither a server nor the cache.
 */
void symbolizer_expect(struct symbolizer *s, struct binary *binary);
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

/*
 * For a saved module: the best file that has its build id, or NULL. The caller owns it, and may
 * use it here in the binary's place.
 */
struct binary *symbolizer_open_by_id(struct symbolizer *s, const char *path, const char *build_id);
/* Whether nothing that was found tells of the functions that the binary does not export. */
bool symbolizer_is_stripped(struct symbolizer *s, struct binary *binary);

/*
 * Both read the debug file's symbol table too. Names are as the table spells them, for
 * frame_set_function(), and last as long as the symbolizer.
 */

/* The variable that holds `elf_addr`; false if there is none. Each call reads the whole table. */
bool symbolizer_data_symbol(struct symbolizer *s, struct binary *binary, uint64_t elf_addr,
			    struct symbol *found);
/*
 * Iterates over the function symbols, from *position == 0 until it returns false. An address
 * comes once for each alias, and once for each table that has it.
 */
bool symbolizer_next_function(struct symbolizer *s, struct binary *binary, size_t *position,
			      struct symbol *found);

/* For the walker, which needs these only where a binary has no .eh_frame entry. */

/* The binary's separate debug file, or NULL. Owned by the symbolizer. */
struct binary *symbolizer_debug_file(struct symbolizer *s, struct binary *binary);
/* The extent of the function symbol that holds `elf_addr`; false if there is none. */
bool symbolizer_function_bounds(struct symbolizer *s, struct binary *binary, uint64_t elf_addr,
				uint64_t *start, uint64_t *end);
