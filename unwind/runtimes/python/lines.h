/* Decodes the three forms that a code object's table of lines has had. Nothing here allocates. */
#pragma once

#include "unwind/runtimes/python/layout.h"
#include "unwind/runtimes/python/memory.h"

/*
 * The line of the instruction at that offset in bytes, which is negative before the first. It is 0
 * for an instruction that the compiler has given no line.
 */
uint32_t python_line(const struct python_layout *layout, struct python_memory *memory,
		     uint64_t code, int64_t offset);
