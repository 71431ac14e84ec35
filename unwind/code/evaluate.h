/*
 * Works out what a function of another program would return, such as one that gives the name for a
 * number, by interpreting its code here. Nothing runs in that program, and nothing is written to
 * it.
 */
#pragma once

#include "unwind/binary.h"

struct evaluation {
	const struct binary *binary;
	uint64_t bias; /* what is added to an elf_addr in the process */
	/* Reads the process's memory, for what is not a constant of the file. */
	bool (*read)(const void *context, uint64_t addr, void *bytes, size_t len);
	const void *context;
};

/*
 * Returns false if the function writes to anything but its stack, leaves its file, takes long, or
 * uses any but the plainest integer instructions. It knows x86-64 only.
 */
bool evaluate_function(const struct evaluation *evaluation, uint64_t elf_addr, uint64_t argument,
		       uint64_t *result);

struct variable_use {
	uint64_t elf_addr;
	uint8_t size; /* 0 if only its address is taken */
};

/* Lists the first uses of global variables in x86-64 code, and returns how many there are. */
size_t list_variable_uses(struct slice code, uint64_t elf_addr, struct variable_use *uses,
			  size_t most);
