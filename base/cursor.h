/*
 * The one reader of binary input. A read past the end yields zero or NULL and sets `failed`,
 * which stays set, so one check per record is enough. Integers are little-endian.
 */
#pragma once

#include "base/slice.h"

struct cursor {
	const uint8_t *data;
	size_t len, pos;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t len)
{
	return (struct cursor){ .data = data ? data : "", .len = data ? len : 0 };
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->failed ? 0 : c->len - c->pos;
}

static inline const uint8_t *cursor_take(struct cursor *c, size_t count)
{
	if (c->failed || count > c->len - c->pos) {
		c->failed = true;
		return NULL;
	}
	c->pos += count;
	return c->data + c->pos - count;
}

static inline struct slice cursor_slice(struct cursor *c, size_t count)
{
	const uint8_t *bytes = cursor_take(c, count);

	return bytes ? (struct slice){ (const char *)bytes, count } : slice_of("");
}

/* An unsigned integer of `size` bytes, at most 8. */
static inline uint64_t cursor_uint(struct cursor *c, size_t size)
{
	const uint8_t *bytes = cursor_take(c, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(struct cursor *c)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = cursor_uint(c, 1);

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	c->failed = true;
	return 0;
}
