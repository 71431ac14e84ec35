/* Growable bytes. A zeroed one is empty. Once anything is added, a NUL follows the content. */
#pragma once

#include "base/slice.h"

struct buf {
	char *data;
	size_t len, cap;
};

void buf_deinit(struct buf *b);
void buf_truncate(struct buf *b, size_t len);
/* Room for `count` more bytes at the returned address; buf_commit() adds those that were filled. */
char *buf_reserve(struct buf *b, size_t count);
void buf_commit(struct buf *b, size_t count);

void buf_add(struct buf *b, const void *bytes, size_t len);
void buf_add_char(struct buf *b, char c);
PRINTF_LIKE(2) void buf_format(struct buf *b, const char *format, ...);
/* Unsigned LEB128, as cursor_varint() reads it. */
void buf_add_varint(struct buf *b, uint64_t value);
/*
 * Adds users' text so that a terminal shows it and obeys none of it: control characters and
 * bytes that are not UTF-8 become \xNN.
 */
void buf_add_printable(struct buf *b, struct slice text);
/* The length of the valid UTF-8 character that `text` begins with, or 0. */
size_t utf8_char_len(struct slice text);
/* The code point of that character. `text` must not be empty. */
uint32_t utf8_code(struct slice text);
/* False for controls, and for characters that are invisible or reorder a line, such as U+202E. */
bool is_printable_code(uint32_t code);

/* Appends what `fd` yields until its end. Returns 0, -EFBIG past `limit`, or a negative errno. */
int buf_read_fd(struct buf *b, int fd, size_t limit);
/* Replaces the content by a file's. `path` is relative to `dir_fd`, as for openat(). */
int buf_read_file(struct buf *b, int dir_fd, const char *path, size_t limit);

static inline void buf_clear(struct buf *b)
{
	buf_truncate(b, 0);
}

static inline void buf_add_slice(struct buf *b, struct slice s)
{
	buf_add(b, s.ptr, s.len);
}

static inline void buf_add_text(struct buf *b, const char *text)
{
	buf_add(b, text, strlen(text));
}

static inline const char *buf_text(const struct buf *b)
{
	return b->data ? b->data : "";
}

static inline struct slice buf_slice(const struct buf *b)
{
	return (struct slice){ buf_text(b), b->len };
}
