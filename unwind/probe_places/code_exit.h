/* A place at which a probe sees a call end. */
#pragma once

#include "base/compiler.h"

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
