/* Small steps over a line, for all formats. What is not found is not taken. */
#pragma once

#include "base/slice.h"

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
	return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline char first_char(struct slice text)
{
	return text.len ? text.ptr[0] : '\0';
}

static inline char last_char(struct slice text)
{
	return text.len ? text.ptr[text.len - 1] : '\0';
}

static inline bool has_char(struct slice text, char c)
{
	return text.len && memchr(text.ptr, c, text.len);
}

static inline struct slice after(struct slice text, size_t count)
{
	return (struct slice){ text.ptr + count, text.len - count };
}

/* Returns how many it took. */
static inline size_t take_blanks(struct slice *text)
{
	size_t count = 0;

	while (count < text->len && is_blank(text->ptr[count]))
		count++;
	*text = after(*text, count);
	return count;
}

static inline size_t take_digits(struct slice *text)
{
	size_t count = 0;

	while (count < text->len && is_digit(text->ptr[count]))
		count++;
	*text = after(*text, count);
	return count;
}

static inline struct slice without_trailing_blanks(struct slice text)
{
	while (is_blank(last_char(text)))
		text.len--;
	return text;
}

static inline bool drop_suffix(struct slice *text, const char *suffix)
{
	if (!slice_ends_with(*text, suffix))
		return false;
	text->len -= strlen(suffix);
	return true;
}

static inline const char *find_text(struct slice text, const char *wanted)
{
	enum { SHORT_LEN = 128 };

	if (text.len > SHORT_LEN || !wanted[0])
		return memmem(text.ptr, text.len, wanted, strlen(wanted));
	/* memmem() first fills a table, which takes longer than searching one line. */
	for (const char *at; text.len && (at = memchr(text.ptr, wanted[0], text.len));) {
		if (slice_starts_with(slice_between(at, slice_end(text)), wanted))
			return at;
		text = slice_between(at + 1, slice_end(text));
	}
	return NULL;
}

static inline const char *find_last_text(struct slice text, const char *wanted)
{
	for (size_t len = text.len; len--;)
		if (text.ptr[len] == wanted[0] && slice_starts_with(after(text, len), wanted))
			return text.ptr + len;
	return NULL;
}

/* Ends `text` at `separator`, which is at `place` in it, and returns what follows that. */
static inline struct slice cut_at(struct slice *text, const char *place, const char *separator)
{
	struct slice rest = slice_between(place + strlen(separator), slice_end(*text));

	*text = slice_between(text->ptr, place);
	return rest;
}

/* Takes up to the end of the first `marker`. */
static inline bool take_through(struct slice *text, const char *marker)
{
	const char *found = find_text(*text, marker);

	if (found)
		*text = cut_at(text, found, marker);
	return found != NULL;
}

/* Takes the digits from the end. */
static inline bool drop_decimal(struct slice *text, uint64_t *value)
{
	struct slice rest = *text;

	while (is_digit(last_char(rest)))
		rest.len--;

	struct slice digits = after(*text, rest.len);

	if (!slice_take_decimal(&digits, value))
		return false;
	*text = rest;
	return true;
}

/* With its "0x". */
static inline bool take_address(struct slice *text, uint64_t *addr)
{
	return slice_starts_with(*text, "0x") && slice_take_hex(text, addr);
}

/* A process's or thread's, decimal or with "0x". 0 if there is none. */
static inline int32_t take_id(struct slice *text)
{
	uint64_t id = 0;
	bool read = take_address(text, &id) || slice_take_decimal(text, &id);

	return read && id <= INT32_MAX ? (int32_t)id : 0;
}

/* Takes "#N" and the blanks after it. */
static inline bool take_frame_number(struct slice *line, uint64_t *number)
{
	struct slice rest = *line;
	size_t len = 0;

	if (!slice_take(&rest, "#"))
		return false;
	for (*number = 0; len < MIN(rest.len, 18) && is_digit(rest.ptr[len]); len++)
		*number = *number * 10 + (rest.ptr[len] - '0');
	rest = after(rest, len);
	if (!len || !take_blanks(&rest))
		return false;
	*line = rest;
	return true;
}
