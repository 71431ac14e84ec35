/*
 * Where to put probes to time a function without a kernel return probe, which aborts C++ programs
 * and breaks Go. Every place is the start of an instruction: code that does not decode cleanly
 * is refused.
 *
 * An exit belongs to a call if the address of the frame (CFA) is the same at both. Other calls
 * can pass it too.
 */
#pragma once

#include "unwind/probe_places/code_exit.h"
#include "unwind/symbols/symbolizer.h"
#include "unwind/walk/rule.h"

struct probe_places {
	/* The first instruction, or one a few further on that the kernel need not single-step. */
	uint64_t entry;
	uint32_t entry_depth; /* CFA - sp */
	bool entry_is_emulated;
	/* Also those of its cold part, and of what it reaches by tail calls within the binary. */
	VEC(struct code_exit) exits;
};

/*
 * `range` is the function's symbol. `kept` has the REG_BIT()s of the arguments that must still be
 * in their registers at the entry. `symbolizer` gives the extents that CFI does not, and may be
 * NULL. Call probe_places_deinit() in any case.
 */
int probe_places_find(struct symbolizer *symbolizer, struct binary *binary, struct code_range range,
		      uint32_t kept, struct probe_places *out, struct error *err);
void probe_places_deinit(struct probe_places *code);

/* The jump with which longjmp(), or what it calls, ends: sp is there the new one. 0 if none. */
uint64_t find_long_jump(struct binary *binary, struct code_range range);

/* What uprobes take. 0 if the file does not hold `elf_addr`. */
uint64_t code_file_offset(const struct binary *binary, uint64_t elf_addr);
