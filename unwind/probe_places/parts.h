/* The decoded code of a function. Only this folder includes this. */
#pragma once

#include "unwind/code/operation.h"
#include "unwind/walk/cfi.h"

#define MAX_PARTS 64

/* A function, a cold part, or a function that is reached by a tail call. */
struct part {
	struct code_range range;
	struct operations ops;
};

struct parts {
	const struct binary *binary;
	const struct arch *arch;
	Dwarf_CFI *cfi;		      /* may be NULL */
	struct part items[MAX_PARTS]; /* the function itself is the first */
	size_t count;
};

static inline bool holds(struct code_range range, uint64_t elf_addr)
{
	return range.start <= elf_addr && elf_addr < range.end;
}

static inline bool is_direct_jump(const struct operation *op)
{
	return op->flow == FLOW_JUMP || op->flow == FLOW_BRANCH;
}

static inline bool goes_on(const struct operation *op)
{
	return op->flow == FLOW_ON || op->flow == FLOW_CALL || op->flow == FLOW_BRANCH;
}

/* The instruction that a jump to `elf_addr` runs; NULL if it lands in the middle of one. */
const struct operation *operation_at(const struct binary *binary, const struct part *part,
				     uint64_t elf_addr);
