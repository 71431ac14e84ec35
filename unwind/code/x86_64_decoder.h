/*
 * The one decoder of x86-64 instructions. It is capstone, except for the encodings that capstone 4
 * does not know or gives a wrong length: AVX, AVX-512, shadow stacks and protection keys.
 */
#pragma once

#include <capstone.h>

#include "base/slice.h"

#define X86_64_NO_REG (-1)

struct x86_64_instruction {
	uint8_t len;
	/*
	 * With capstone's details, until this thread next decodes. NULL for one of the other
	 * encodings, none of which jumps, calls or returns.
	 */
	const cs_insn *details;
	uint32_t written_without_details; /* for x86_64_written_registers() */
};

/* Decodes the instruction at the start of `code`. False if there is none. */
bool x86_64_decode(struct slice code, uint64_t elf_addr, struct x86_64_instruction *out);
/* The REG_BIT()s of the general registers that it may write, wholly or in part. */
uint32_t x86_64_written_registers(const struct x86_64_instruction *insn);
/* For an instruction that has details. */
bool x86_64_is_in_group(const cs_insn *insn, cs_group_type group);
/* The enum x86_64_reg of a general register or of a part of one, else X86_64_NO_REG. */
int x86_64_register_number(x86_reg reg);
