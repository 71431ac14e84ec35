#include "samples/import/pasted/utf16.h"

#include "base/alloc.h"
#include "samples/import/pasted/repair.h"

#define PROBED_LEN 16
#define MAX_CHAR_LEN 4
#define REPLACEMENT_CHARACTER 0xfffd

struct utf16_decoder {
	struct decoder decoder;
	bool is_big_endian;
};

static uint32_t unit_at(const char *bytes, bool is_big_endian)
{
	return (uint8_t)bytes[is_big_endian] | (uint32_t)(uint8_t)bytes[!is_big_endian] << 8;
}

static uint32_t take_character(struct input *source, bool is_big_endian)
{
	struct slice bytes = source->unread;
	uint32_t first = unit_at(bytes.ptr, is_big_endian);
	uint32_t second = bytes.len >= MAX_CHAR_LEN ? unit_at(bytes.ptr + 2, is_big_endian) : 0;
	bool is_pair = (first & 0xfc00) == 0xd800 && (second & 0xfc00) == 0xdc00;

	input_take(source, is_pair ? 4 : 2);
	if (is_pair)
		return 0x10000 + ((first & 0x3ff) << 10 | (second & 0x3ff));
	return (first & 0xf800) == 0xd800 ? REPLACEMENT_CHARACTER : first;
}

static size_t decode(struct input *in, char *out, size_t size)
{
	struct utf16_decoder *utf16 = CONTAINER_OF(in->decoder, struct utf16_decoder, decoder);
	struct input *source = &utf16->decoder.source;
	char *end = out;

	while (end + MAX_CHAR_LEN <= out + size && input_peek(source, MAX_CHAR_LEN).len >= 2)
		end = put_utf8(end, take_character(source, utf16->is_big_endian));
	return end - out;
}

static bool is_utf16(struct slice head, bool is_big_endian)
{
	if (head.len >= 2 && unit_at(head.ptr, is_big_endian) == 0xfeff)
		return true;
	if (head.len < PROBED_LEN)
		return false;
	for (size_t at = 0; at < PROBED_LEN; at += 2) {
		uint32_t unit = unit_at(head.ptr + at, is_big_endian);

		if (!unit || unit > 0xff)
			return false;
	}
	return true;
}

void input_decode_utf16(struct input *input)
{
	struct slice head = input_peek(input, PROBED_LEN);
	bool is_big_endian = is_utf16(head, true);

	if (!is_big_endian && !is_utf16(head, false))
		return;

	struct utf16_decoder *utf16 = must_alloc(1, sizeof(*utf16));

	utf16->decoder.decode = decode;
	utf16->is_big_endian = is_big_endian;
	input_add_decoder(input, &utf16->decoder);
}
