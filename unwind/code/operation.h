/* An instruction, reduced to what matters for placing a probe. */
#pragma once

#include "unwind/binary.h"

enum flow {
	FLOW_ON,
	FLOW_CALL,	    /* `target` is 0 for an indirect one */
	FLOW_BRANCH,	    /* goes on, or to `target` */
	FLOW_JUMP,	    /* to `target` */
	FLOW_JUMP_BY_SLOT,  /* to the address that is stored at `target` */
	FLOW_JUMP_BY_TABLE, /* a switch statement */
	FLOW_JUMP_BY_VALUE, /* a tail call through a pointer, or a computed goto */
	FLOW_RETURN,
	FLOW_STOP,
};

struct operation {
	uint64_t elf_addr, target;
	int32_t growth;	  /* of the stack, if it is_passable */
	uint32_t written; /* REG_BIT()s, if it is_passable */
	uint8_t len;
	uint8_t flow;
	uint8_t condition; /* of an x86-64 branch: the low half of its opcode */
	bool is_emulated;  /* a probe on it costs one trap; on any other, the kernel single-steps */
	bool is_passable;  /* brief, and changes nothing but registers and its own frame */
	bool is_brief;	   /* goes on to the next one, at once */
	bool is_padding;
	bool is_unfit;	    /* some kernels refuse a probe on it, or run it wrongly */
	bool checks_canary; /* a branch after the stack protector's word was read */
	bool loads_sp;
};

struct operations {
	VEC(struct operation) list;
};

/* Append the instructions of `code`. False if they do not fill it exactly. */
bool x86_64_read_operations(struct slice code, uint64_t elf_addr, struct operations *out);
bool aarch64_read_operations(struct slice code, uint64_t elf_addr, struct operations *out);
