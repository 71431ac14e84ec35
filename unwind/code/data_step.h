/* An instruction, reduced to how it moves addresses and numbers among registers and memory. */
#pragma once

#include "base/slice.h"

/* Below these are the processor's own general registers, by their DWARF numbers. */
enum {
	DATA_SCRATCH = 32, /* these two carry values between the steps of one instruction */
	DATA_OTHER_SCRATCH,
	DATA_COMPARED, /* what the flags compare with zero */
	DATA_THREAD_POINTER,
	DATA_PROGRAM,
	DATA_ZERO,
	DATA_UNKNOWN,
	DATA_REGISTER_COUNT,
};

/* base + index * scale + constant. The index does not count if the scale is 0. */
struct data_sum {
	uint8_t base, index;
	uint64_t scale, constant;
};

enum data_action {
	DATA_SET,   /* reg = sum */
	DATA_MASK,  /* reg &= sum */
	DATA_LOAD,  /* reg = *sum */
	DATA_STORE, /* *sum = reg */
};

struct data_step {
	enum data_action action;
	uint8_t reg;
	uint8_t size; /* of the memory, or of the result */
	struct data_sum sum;
};

enum data_flow { DATA_GOES_ON, DATA_CALLS, DATA_BRANCHES, DATA_JUMPS, DATA_RETURNS, DATA_STOPS };

#define MAX_DATA_STEPS 6

struct data_instruction {
	struct data_step steps[MAX_DATA_STEPS];
	uint64_t forgotten; /* a bit for each register that is unknown after the steps */
	uint64_t target;    /* an elf_addr; 0 if it is computed */
	enum data_flow flow;
	uint8_t step_count, len;
};

static inline void data_step_add(struct data_instruction *insn, enum data_action action,
				 uint8_t reg, uint8_t size, struct data_sum sum)
{
	if (insn->step_count < MAX_DATA_STEPS)
		insn->steps[insn->step_count++] = (struct data_step){
			.action = action, .reg = reg, .size = size, .sum = sum
		};
}

/* Describe the instruction at the start of `code`. False if there is none. */
bool x86_64_data_steps(struct slice code, uint64_t elf_addr, struct data_instruction *out);
bool aarch64_data_steps(struct slice code, uint64_t elf_addr, struct data_instruction *out);
