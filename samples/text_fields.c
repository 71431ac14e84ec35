#include "samples/text_fields.h"

#include <ctype.h>

static bool needs_escape(struct slice text, size_t at)
{
	struct slice rest = slice_between(text.ptr + at + 1, slice_end(text));

	switch (text.ptr[at]) {
	case '\\':
	case '"':
		return true;
	case ' ':
		return !at || !rest.len || rest.ptr[0] == '(' || slice_starts_with(rest, "from ") ||
		       slice_starts_with(rest, "at ");
	case '(':
		return !at && memchr(rest.ptr, '=', rest.len);
	case '?':
		return slice_is(text, "??");
	case '0':
		return !at && slice_starts_with(rest, "x");
	default:
		return false;
	}
}

void text_add_escaped(struct buf *out, struct slice text)
{
	const char *done = text.ptr;

	for (size_t at = 0; at < text.len; at++) {
		if (!needs_escape(text, at))
			continue;
		buf_add_printable(out, slice_between(done, text.ptr + at));
		buf_format(out, "\\x%02x", text.ptr[at]);
		done = text.ptr + at + 1;
	}
	buf_add_printable(out, slice_between(done, slice_end(text)));
}

struct slice text_unescape(struct buf *out, struct slice text)
{
	buf_clear(out);
	for (size_t at = 0; at < text.len; at++) {
		uint64_t byte = (uint8_t)text.ptr[at];

		if (byte == '\\' && at + 3 < text.len && text.ptr[at + 1] == 'x' &&
		    isxdigit((uint8_t)text.ptr[at + 2]) && isxdigit((uint8_t)text.ptr[at + 3])) {
			slice_take_hex(&(struct slice){ text.ptr + at + 2, 2 }, &byte);
			at += 3;
		}
		buf_add_char(out, (char)byte);
	}
	return buf_slice(out);
}

void text_add_field(struct buf *out, const char *key, struct slice value)
{
	bool quoted = !value.len;

	for (size_t i = 0; i < value.len && !quoted; i++)
		quoted = strchr(" ,()'", value.ptr[i]);
	buf_add_text(out, key);
	if (quoted)
		buf_add_char(out, '"');
	text_add_escaped(out, value);
	if (quoted)
		buf_add_char(out, '"');
}

bool text_take_field(struct slice *text, struct text_field *field)
{
	while (slice_take(text, " ") || slice_take(text, ","))
		;
	if (!text->len)
		return false;

	size_t len = 0;

	while (len < text->len && text->ptr[len] != '=' && text->ptr[len] != ' ')
		len++;
	*field = (struct text_field){ { text->ptr, len }, slice_of("") };
	*text = slice_between(text->ptr + len, slice_end(*text));
	if (slice_take(text, "=\"")) {
		field->value = slice_take_until(text, '"');
	} else if (slice_take(text, "=")) {
		field->value = slice_take_until(text, ' ');
		field->value.len -= slice_ends_with(field->value, ",");
	}
	return true;
}

uint64_t text_field_number(const struct text_field *field)
{
	struct slice digits = field->value;
	uint64_t number = 0;
	bool read = slice_starts_with(digits, "0x") ? slice_take_hex(&digits, &number)
						    : slice_take_decimal(&digits, &number);

	return read && !digits.len ? number : 0;
}
