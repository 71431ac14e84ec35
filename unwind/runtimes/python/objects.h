/* Strings, types and attributes in an interpreter's memory. Nothing here allocates. */
#pragma once

#include "unwind/runtimes/python/layout.h"
#include "unwind/runtimes/python/memory.h"

/* Writes as much of a string as fits, in UTF-8, and returns its length. Any other object fails. */
size_t python_string(const struct python_layout *layout, struct python_memory *memory,
		     uint64_t object, char *text, size_t size);
bool python_type_is(struct python_memory *memory, uint64_t object, const char *name);
/* An attribute that an instance of a class written in Python has in its own dictionary, or 0. */
uint64_t python_attribute(const struct python_layout *layout, struct python_memory *memory,
			  uint64_t object, const char *name);
