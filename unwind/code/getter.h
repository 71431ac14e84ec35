/* Works out, from the x86-64 code of a small function, where its result lies in memory. */
#pragma once

#include "base/slice.h"

#define MAX_LOADS 2

enum place_base {
	BASE_UNKNOWN,
	BASE_ZERO,
	BASE_ARGUMENT, /* the function's first */
	BASE_THREAD_POINTER,
	BASE_PROGRAM, /* what is added to an elf_addr */
};

/* base + offsets[0] after no load, *(base + offsets[0]) + offsets[1] after one, and so on. */
struct place {
	enum place_base base;
	uint8_t loads;
	uint8_t size; /* of the last load */
	uint64_t offsets[MAX_LOADS + 1];
	uint64_t mask; /* of the bits that count; 0 if all do */
};

struct getter_code {
	struct slice bytes;
	uint64_t elf_addr;
};

struct getter {
	struct place result, second_result; /* a struct of two words is returned in registers */
	struct place first_field; /* loaded from the argument; known even if the rest is not */
};

/*
 * Follows code that has no branch and no call. Whatever cannot be told for certain has
 * BASE_UNKNOWN. A result that is compared with zero stands for the value that was compared.
 */
struct getter getter_follow(struct getter_code code, uint64_t second_argument);
/* The offset of the one 32-bit field in which the function clears exactly `bits`, or 0. */
uint64_t field_cleared_by(struct getter_code code, uint32_t bits);

/* What a load of `size` bytes from `offset` past the address yields. */
struct place place_load(struct place address, uint64_t offset, uint8_t size);
