/* A borrowed run of bytes, not terminated. */
#pragma once

#include <string.h>

#include "base/compiler.h"

struct slice {
	const char *ptr;
	size_t len;
};

/* For printf's "%.*s". */
#define SLICE_ARGS(s) (int)(s).len, (s).ptr

static inline struct slice slice_of(const char *text)
{
	return (struct slice){ text, strlen(text) };
}

static inline struct slice slice_between(const char *start, const char *end)
{
	return (struct slice){ start, (size_t)(end - start) };
}

static inline const char *slice_end(struct slice s)
{
	return s.ptr + s.len;
}

static inline bool slice_starts_with(struct slice s, const char *prefix)
{
	size_t len = strlen(prefix);

	return s.len >= len && (len == 0 || memcmp(s.ptr, prefix, len) == 0);
}

static inline bool slice_ends_with(struct slice s, const char *suffix)
{
	size_t len = strlen(suffix);

	return s.len >= len && (len == 0 || memcmp(s.ptr + s.len - len, suffix, len) == 0);
}

static inline bool slice_is(struct slice s, const char *text)
{
	return s.len == strlen(text) && slice_starts_with(s, text);
}

/* Drops `prefix` from the front if it is there, and says whether it was. */
static inline bool slice_take(struct slice *s, const char *prefix)
{
	if (!slice_starts_with(*s, prefix))
		return false;
	*s = slice_between(s->ptr + strlen(prefix), slice_end(*s));
	return true;
}

/* Without blanks, tabs and line ends at either end. */
struct slice slice_trim(struct slice s);
/* Takes and returns what precedes the first `separator`, or all that is left. Drops the separator.
 */
struct slice slice_take_until(struct slice *s, char separator);
/* Skips blanks, then takes and returns the text up to the next blank. */
struct slice slice_take_word(struct slice *s);
/* Take digits from the front; false, with nothing taken, if there is none or they overflow. */
bool slice_take_decimal(struct slice *s, uint64_t *value);
/* A leading "0x" is optional. */
bool slice_take_hex(struct slice *s, uint64_t *value);
/* Its place among `names`, of which some may be NULL, or -1. */
int slice_index_in(struct slice s, const char *const *names, size_t count);
/* What follows the last slash. */
struct slice slice_basename(struct slice path);
