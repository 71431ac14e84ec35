/* Decodes whole functions of x86-64 code. */
#pragma once

#include "unwind/binary.h"
#include "unwind/walk/instruction.h"
#include "unwind/walk/rule.h"

struct instructions {
	VEC(struct instruction) list;
};

/* Appends the instructions of `range`, as far as they can be decoded. */
void x86_64_decode(const struct binary *binary, struct code_range range, struct instructions *out);
