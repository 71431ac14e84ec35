/* An instruction, reduced to what it does to the stack frame and to the flow of control. */
#pragma once

#include "base/slice.h"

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

/* aarch64 moves fp and the link register to and from the stack, beside any other effect. */
enum transfer { TRANSFER_NONE, TRANSFER_STORE, TRANSFER_LOAD };

struct instruction {
	uint64_t elf_addr;
	int64_t value;
	uint8_t len;
	uint8_t effect;
	bool leaves_function; /* a return, or a jump through the global offset table */
	bool jumps_by_table;  /* as a switch does, or an interpreter for its next instruction */
	uint8_t fp_transfer, link_transfer;
	int32_t fp_offset, link_offset; /* from sp as it was before */
};

/* Decode the instruction at the start of `code`. False if there is none. */
bool x86_64_read_instruction(struct slice code, uint64_t elf_addr, struct instruction *out);
bool aarch64_read_instruction(struct slice code, uint64_t elf_addr, struct instruction *out);
