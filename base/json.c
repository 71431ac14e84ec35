#include "base/json.h"

#include <inttypes.h>

#include "base/clock.h"

static bool is_plain(uint8_t byte)
{
	return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\' && byte != '<';
}

/* Adds the character that `text` begins with, and returns its length. */
static size_t add_special(struct buf *out, struct slice text)
{
	const uint8_t *bytes = (const uint8_t *)text.ptr;
	size_t len = utf8_char_len(text);
	uint32_t code = utf8_code(text);

	if (!len)
		buf_format(out, "\\\\x%02x", bytes[0]);
	else if (bytes[0] == '"' || bytes[0] == '\\')
		buf_format(out, "\\%c", bytes[0]);
	else if (len > 1 && is_printable_code(code))
		buf_add(out, bytes, len);
	else if (code <= 0xffff)
		buf_format(out, "\\u%04x", code);
	else
		buf_format(out, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
	return MAX(len, 1);
}

void json_add_string(struct buf *out, struct slice text)
{
	buf_add_char(out, '"');
	for (const char *at = text.ptr, *end = slice_end(text); at < end;) {
		const char *plain = at;

		while (at < end && is_plain(*at))
			at++;
		buf_add(out, plain, at - plain);
		if (at < end)
			at += add_special(out, slice_between(at, end));
	}
	buf_add_char(out, '"');
}

void json_separate(struct buf *text, const char *space)
{
	char last = text->data[text->len - 1];

	if (last != '{' && last != '[')
		buf_add_char(text, ',');
	else if (*space == ' ')
		return;
	buf_add_text(text, space);
}

void json_add_key(struct buf *text, const char *key)
{
	json_separate(text, " ");
	buf_format(text, "\"%s\": ", key);
}

void json_add_text(struct buf *text, const char *key, struct slice value)
{
	if (!value.len)
		return;
	json_add_key(text, key);
	json_add_string(text, value);
}

void json_add_number(struct buf *text, const char *key, uint64_t value)
{
	if (!value)
		return;
	json_add_key(text, key);
	buf_format(text, "%" PRIu64, value);
}

void json_add_seconds(struct buf *text, const char *key, int64_t ns)
{
	if (ns <= 0)
		return;
	json_add_key(text, key);
	buf_format(text, "%" PRId64 ".%09" PRId64, ns / NS_PER_S, ns % NS_PER_S);
}
