/* A value that code computes, described by where it comes from. */
#pragma once

#include "base/compiler.h"

#define MAX_LOADS 5

enum place_base {
	BASE_UNKNOWN,
	BASE_ZERO,
	BASE_ARGUMENT, /* the function's first */
	BASE_SECOND_ARGUMENT,
	BASE_THIRD_ARGUMENT,
	BASE_THREAD_POINTER,
	BASE_PROGRAM, /* what is added to an elf_addr */
	BASE_STACK,
	BASE_CALL_RESULT, /* of any function that was called */
};

/* base + offsets[0] after no load, *(base + offsets[0]) + offsets[1] after one, and so on. */
struct place {
	enum place_base base;
	uint8_t loads;
	uint8_t size; /* of the last load; before any, of the part of the base that is left, or 0 */
	uint64_t offsets[MAX_LOADS + 1];
	uint64_t mask; /* of the bits that count; 0 if all do */
};

static inline struct place place_constant(uint64_t value)
{
	return (struct place){ .base = BASE_ZERO, .offsets = { value } };
}

static inline bool place_is_constant(struct place place)
{
	return place.base == BASE_ZERO && !place.loads;
}

/* What was added to the last load, or else to the base. */
static inline uint64_t place_addend(struct place place)
{
	return place.offsets[place.loads];
}

/* Where in its object the last load was. Needs a load. */
static inline uint64_t place_field_offset(struct place place)
{
	return place.loads ? place.offsets[place.loads - 1] : 0;
}

/* Each of these gives an unknown place if the result cannot be described. */
struct place place_add(struct place place, uint64_t offset);
/* What a load of `size` bytes from `offset` past the address yields. */
struct place place_load(struct place address, uint64_t offset, uint8_t size);
/* The pointer that the last load went through, without the field's offset. */
struct place place_object(struct place field);

/* Unknown places equal nothing. */
bool places_are_equal(struct place one, struct place other);
