#include "unwind/runtimes/python/memory.h"

#include <string.h>

#define MAX_READS 2000000

void python_memory_begin(struct python_memory *memory)
{
	memory->failed = false;
	memory->reads_left = MAX_READS;
	memset(memory->block_numbers, 0, sizeof(memory->block_numbers));
}

/* A block lies within one page, so it can be read as a whole or not at all. */
static const uint8_t *load_block(struct python_memory *memory, uint64_t number)
{
	/* A reading that misses all the time must end soon too: a thread may be stopped for it. */
	enum { COST_OF_A_MISS = 200 };
	size_t place = number % PYTHON_BLOCK_COUNT;
	uint8_t *block = memory->blocks[place];

	if (memory->block_numbers[place] == number)
		return block;
	memory->reads_left -= MIN(memory->reads_left, COST_OF_A_MISS);
	memory->block_numbers[place] = 0;
	if (memory->read(memory->context, number * PYTHON_BLOCK_SIZE, block, PYTHON_BLOCK_SIZE) !=
	    PYTHON_BLOCK_SIZE)
		return NULL;
	memory->block_numbers[place] = number;
	return block;
}

uint64_t python_number(struct python_memory *memory, uint64_t addr, size_t size)
{
	const uint8_t *block = NULL;
	uint64_t value = 0;

	/* Every field is aligned to its size. */
	if (!memory->failed && memory->reads_left && addr >= PYTHON_BLOCK_SIZE &&
	    !(addr & (size - 1))) {
		memory->reads_left--;
		block = load_block(memory, addr / PYTHON_BLOCK_SIZE);
	}
	if (block)
		memcpy(&value, block + addr % PYTHON_BLOCK_SIZE, size);
	memory->failed = !block;
	return value;
}
