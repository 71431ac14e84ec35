/* Reduces x86-64 instructions to what they do to the stack frame and to the flow of control. */
#pragma once

#include "unwind/binary.h"
#include "unwind/walk/rule.h"

enum effect {
	EFFECT_NONE,
	EFFECT_PADDING,
	EFFECT_GROW, /* sp -= value */
	EFFECT_PUSH_FP,
	EFFECT_POP_FP,
	EFFECT_LEAVE,
	EFFECT_FP_FROM_SP, /* fp = sp + value */
	EFFECT_SP_FROM_FP, /* sp = fp + value */
	EFFECT_LOSE_SP,
	EFFECT_LOSE_FP,
	/* -fstack-clash-protection makes a large frame in a loop, until sp reaches r11. */
	EFFECT_LIMIT_FROM_SP, /* r11 = sp + value */
	EFFECT_GROW_LIMIT,    /* r11 -= value */
	EFFECT_COMPARE_LIMIT,
	EFFECT_CALL,
	EFFECT_BRANCH, /* may go to the elf_addr in value */
	EFFECT_JUMP,
	EFFECT_INDIRECT_JUMP,
	EFFECT_END,
};

struct instruction {
	uint64_t elf_addr;
	int64_t value;
	uint8_t len;
	uint8_t effect;
};

struct instructions {
	VEC(struct instruction) list;
};

/* Appends the instructions of `range`, as far as they can be decoded. */
void x86_64_decode(const struct binary *binary, struct code_range range, struct instructions *out);
