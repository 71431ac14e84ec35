/*
 * Where to put probes to time a function without a kernel return probe, which aborts C++ programs
 * and breaks Go. Every place is the start of an instruction: code that does not decode cleanly
 * is refused.
 *
 * An exit belongs to a call if the address of the frame (CFA) is the same at both. Other calls
 * can pass it too.
 */
#pragma once

#include "unwind/symbols/symbolizer.h"
#include "unwind/walk/rule.h"

enum exit_kind {
	EXIT_RETURN,
	EXIT_TAIL_CALL, /* a jump to code that is elsewhere or unknown, and returns in our place */
	EXIT_TO_ENTRY,	/* no exit: the entry may be passed again, by the same call */
};

#define ALWAYS UINT32_MAX

struct code_exit {
	uint64_t elf_addr; /* for a return, often a few instructions before it */
	enum exit_kind kind;
	/* It is an exit if bit N is set, where N's bits are the flags CF, PF, ZF, SF and OF. */
	uint32_t when;
	const char *import; /* what a tail call goes to, if it is known; in the binary's memory */
	int32_t cfa_offset;
	uint8_t cfa_register;
};

struct function_code {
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
 * NULL. Call function_code_deinit() in any case.
 */
int function_code_read(struct symbolizer *symbolizer, struct binary *binary,
		       struct code_range range, uint32_t kept, struct function_code *out,
		       struct error *err);
void function_code_deinit(struct function_code *code);

/* The jump with which longjmp(), or what it calls, ends: sp is there the new one. 0 if none. */
uint64_t find_long_jump(struct binary *binary, struct code_range range);

/* What uprobes take. 0 if the file does not hold `elf_addr`. */
uint64_t code_file_offset(const struct binary *binary, uint64_t elf_addr);
