#include "base/buf.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unictype.h>
#include <unistd.h>
#include <unistr.h>

#include "base/vec.h"

void buf_deinit(struct buf *b)
{
	free(b->data);
	*b = (struct buf){ 0 };
}

void buf_truncate(struct buf *b, size_t len)
{
	b->len = len;
	if (b->data)
		b->data[len] = '\0';
}

char *buf_reserve(struct buf *b, size_t count)
{
	if (!b->data || count >= b->cap - b->len) {
		b->data = vec_grow(b->data, &b->cap, MAX(b->len + count + 1, 64), 1);
		b->data[b->len] = '\0';
	}
	return b->data + b->len;
}

void buf_commit(struct buf *b, size_t count)
{
	buf_truncate(b, b->len + count);
}

void buf_add(struct buf *b, const void *bytes, size_t len)
{
	char *room = buf_reserve(b, len);

	if (len)
		memcpy(room, bytes, len);
	buf_commit(b, len);
}

void buf_add_char(struct buf *b, char c)
{
	*buf_reserve(b, 1) = c;
	buf_commit(b, 1);
}

void buf_format(struct buf *b, const char *format, ...)
{
	for (size_t wanted = 64;;) {
		char *room = buf_reserve(b, wanted);
		va_list args;

		va_start(args, format);
		int len = vsnprintf(room, b->cap - b->len, format, args);
		va_end(args);
		wanted = MAX(len, 0);
		if (wanted < b->cap - b->len) {
			buf_commit(b, wanted);
			return;
		}
	}
}

void buf_add_varint(struct buf *b, uint64_t value)
{
	char *room = buf_reserve(b, 10);
	size_t len = 0;

	for (; value >= 0x80; value >>= 7)
		room[len++] = (char)(value | 0x80);
	room[len++] = (char)value;
	buf_commit(b, len);
}

size_t utf8_char_len(struct slice text)
{
	ucs4_t code;

	return text.len ? MAX(u8_mbtoucr(&code, (const uint8_t *)text.ptr, text.len), 0) : 0;
}

uint32_t utf8_code(struct slice text)
{
	ucs4_t code;

	u8_mbtouc(&code, (const uint8_t *)text.ptr, text.len);
	return code;
}

bool is_printable_code(uint32_t code)
{
	return !uc_is_general_category_withtable(code, UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cf |
							       UC_CATEGORY_MASK_Zl |
							       UC_CATEGORY_MASK_Zp) &&
	       !uc_is_property_other_default_ignorable_code_point(code);
}

static size_t printable_prefix_len(struct slice text)
{
	const uint8_t *bytes = (const uint8_t *)text.ptr;
	size_t at = 0;

	while (at < text.len && bytes[at] >= ' ' && bytes[at] != 0x7f) {
		struct slice rest = { text.ptr + at, text.len - at };
		size_t len = bytes[at] < 0x80 ? 1 : utf8_char_len(rest);

		if (!len || (len > 1 && !is_printable_code(utf8_code(rest))))
			break;
		at += len;
	}
	return at;
}

void buf_add_printable(struct buf *b, struct slice text)
{
	for (;;) {
		size_t len = printable_prefix_len(text);

		buf_add(b, text.ptr, len);
		if (len == text.len)
			return;
		buf_format(b, "\\x%02x", (uint8_t)text.ptr[len]);
		text = slice_between(text.ptr + len + 1, slice_end(text));
	}
}

int buf_read_fd(struct buf *b, int fd, size_t limit)
{
	for (;;) {
		char *room = buf_reserve(b, 4 * KIB);
		ssize_t got = read(fd, room, b->cap - b->len - 1);

		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0)
			return got < 0 ? -errno : 0;
		buf_commit(b, got);
		if (b->len > limit)
			return -EFBIG;
	}
}

int buf_read_file(struct buf *b, int dir_fd, const char *path, size_t limit)
{
	AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

	buf_clear(b);
	return fd < 0 ? -errno : buf_read_fd(b, fd, limit);
}
