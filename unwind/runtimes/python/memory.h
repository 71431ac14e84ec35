/*
 * Reads an interpreter's objects, which are small and lie close together, in few system calls.
 * Nothing here allocates.
 */
#pragma once

#include "base/compiler.h"

#define PYTHON_BLOCK_SIZE 2048
#define PYTHON_BLOCK_COUNT 61

struct python_memory {
	/* Returns how many bytes it got. */
	size_t (*read)(void *context, uint64_t addr, void *bytes, size_t len);
	void *context;

	/* Something could not be read, or made no sense. It stays set, and reads then give 0. */
	bool failed;
	uint32_t reads_left;
	uint64_t block_numbers[PYTHON_BLOCK_COUNT]; /* 0 for an empty place */
	uint8_t blocks[PYTHON_BLOCK_COUNT][PYTHON_BLOCK_SIZE];
};

/*
 * Forgets all that was read, and any failure. Call it before each reading, which then fails after
 * a fixed number of steps: so a list that runs in a circle needs no other bound.
 */
void python_memory_begin(struct python_memory *memory);
/* A number of 1, 2, 4 or 8 bytes. */
uint64_t python_number(struct python_memory *memory, uint64_t addr, size_t size);

static inline uint64_t python_word(struct python_memory *memory, uint64_t addr)
{
	return python_number(memory, addr, 8);
}
