#include "samples/import/pasted/utf16.h"

#include <endian.h>
#include <unistr.h>

#include "base/alloc.h"

#define BYTE_ORDER_MARK 0xfeff
#define PROBED_UNITS 8
#define MAX_CHAR_LEN 4

struct utf16_decoder {
	struct decoder decoder;
	bool is_big_endian;
};

/* Returns how many of the `wanted` units there are. */
static size_t peek_units(struct input *in, bool is_big_endian, uint16_t *units, size_t wanted)
{
	struct slice bytes = input_peek(in, wanted * sizeof(*units));
	size_t count = MIN(wanted, bytes.len / sizeof(*units));

	for (size_t i = 0; i < count; i++) {
		memcpy(&units[i], bytes.ptr + i * sizeof(*units), sizeof(*units));
		units[i] = is_big_endian ? be16toh(units[i]) : le16toh(units[i]);
	}
	return count;
}

/* libunistring converts, because a static program's iconv() cannot load its module for UTF-16. */
static size_t decode(struct input *in, char *out, size_t size)
{
	struct utf16_decoder *utf16 = CONTAINER_OF(in->decoder, struct utf16_decoder, decoder);
	struct input *source = &utf16->decoder.source;
	size_t len = 0, count;
	uint16_t units[2];
	ucs4_t character;

	while (len + MAX_CHAR_LEN <= size &&
	       (count = peek_units(source, utf16->is_big_endian, units, ARRAY_LEN(units)))) {
		input_take(source, u16_mbtouc(&character, units, count) * sizeof(*units));
		len += u8_uctomb((uint8_t *)out + len, character, MAX_CHAR_LEN);
	}
	return len;
}

/* Released versions read it without the mark too, if it begins with ASCII. */
static bool is_utf16(struct input *input, bool is_big_endian)
{
	uint16_t units[PROBED_UNITS];
	size_t count = peek_units(input, is_big_endian, units, PROBED_UNITS), plain = 0;

	while (plain < count && units[plain] && units[plain] <= UINT8_MAX)
		plain++;
	return plain == PROBED_UNITS || (count && units[0] == BYTE_ORDER_MARK);
}

void input_decode_utf16(struct input *input)
{
	bool is_big_endian = is_utf16(input, true);

	if (!is_big_endian && !is_utf16(input, false))
		return;

	struct utf16_decoder *utf16 = must_alloc(1, sizeof(*utf16));

	utf16->decoder.decode = decode;
	utf16->is_big_endian = is_big_endian;
	input_add_decoder(input, &utf16->decoder);
}
