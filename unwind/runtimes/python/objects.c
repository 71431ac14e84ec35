#include "unwind/runtimes/python/objects.h"

#define TYPE_IS_STRING (UINT64_C(1) << 28)
#define TYPE_HAS_MANAGED_DICT (UINT64_C(1) << 4)
#define TYPE_HAS_INLINE_VALUES (UINT64_C(1) << 2)
#define MAX_ATTRIBUTES 1024

/* Python holds a byte of a file's name that is not UTF-8 as a surrogate. */
static size_t encode(uint32_t point, char *text)
{
	if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
		text[0] = (char)(point ? point : '?');
		return 1;
	}

	size_t len = 2 + (point >= 0x800) + (point >= 0x10000);

	for (size_t i = len - 1; i > 0; i--, point >>= 6)
		text[i] = (char)(0x80 | (point & 0x3f));
	text[0] = (char)(0xff00 >> len | point);
	return len;
}

size_t python_string(const struct python_layout *layout, struct python_memory *memory,
		     uint64_t object, char *text, size_t size)
{
	enum { STATE = 32, IS_COMPACT = 1 << 5, IS_ASCII = 1 << 6, LONGEST_ENCODING = 4 };
	uint64_t flags =
		python_word(memory, python_word(memory, object + OBJECT_TYPE) + TYPE_FLAGS);
	uint64_t count = python_word(memory, object + OBJECT_SIZE);
	uint64_t state = python_number(memory, object + STATE, 1), width = state >> 2 & 7;
	uint64_t data = object + layout->compact_size;
	size_t len = 0;

	if (!(state & IS_COMPACT))
		data = python_word(memory, data);
	else if (state & IS_ASCII)
		data = object + layout->ascii_size;
	memory->failed |= !(flags & TYPE_IS_STRING) || (width != 1 && width != 2 && width != 4);
	for (uint64_t i = 0; i < count && len + LONGEST_ENCODING <= size && !memory->failed; i++)
		len += encode(python_number(memory, data + i * width, width), text + len);
	return memory->failed ? 0 : len;
}

bool python_type_is(struct python_memory *memory, uint64_t object, const char *name)
{
	uint64_t text = python_word(memory, python_word(memory, object + OBJECT_TYPE) + TYPE_NAME);

	for (size_t i = 0; i <= strlen(name); i++)
		if (python_number(memory, text + i, 1) != (uint8_t)name[i])
			return false;
	return !memory->failed;
}

/* The values are in the keys' entries, unless they have an array of their own. */
struct dictionary {
	uint64_t keys, values;
};

static struct dictionary dictionary_at(const struct python_layout *layout,
				       struct python_memory *memory, uint64_t object)
{
	enum { KEYS = 32, VALUES = 40, VALUES_HEADER_SIZE = 8 };
	struct dictionary dict = { .keys = python_word(memory, object + KEYS),
				   .values = python_word(memory, object + VALUES) };

	if (dict.values && layout->minor >= 13)
		dict.values += VALUES_HEADER_SIZE;
	return dict;
}

/* From 3.11 an instance has only its values, until someone asks for its dictionary. */
static struct dictionary dictionary_of_instance(const struct python_layout *layout,
						struct python_memory *memory, uint64_t object)
{
	enum { TYPE_BASIC_SIZE = 32, TYPE_DICT_OFFSET = 288, DICT_BEFORE = 24, VALUES_BEFORE = 32 };
	uint64_t type = python_word(memory, object + OBJECT_TYPE);
	uint64_t flags = python_word(memory, type + TYPE_FLAGS), values = 0;

	if (layout->minor <= 10 || !(flags & TYPE_HAS_MANAGED_DICT))
		return dictionary_at(
			layout, memory,
			python_word(memory, object + python_word(memory, type + TYPE_DICT_OFFSET)));

	uint64_t dict = python_word(memory, object - DICT_BEFORE);

	if (layout->minor == 11)
		values = python_word(memory, object - VALUES_BEFORE);
	else if (layout->minor == 12 && (dict & 1))
		values = dict + 1;
	else if (layout->minor >= 13 && !dict && (flags & TYPE_HAS_INLINE_VALUES))
		values = object + python_word(memory, type + TYPE_BASIC_SIZE) + 8;
	if (!values)
		return dictionary_at(layout, memory, dict);
	return (struct dictionary){ .keys = python_word(memory, type + layout->type_shared_keys),
				    .values = values };
}

/* Each entry ends in a key and a value. */
struct entries {
	uint64_t first, count, size;
};

static struct entries entries_of(const struct python_layout *layout, struct python_memory *memory,
				 uint64_t keys)
{
	enum { OLD_SLOTS = 8, OLD_COUNT = 32, OLD_INDEXES = 40 };
	enum { LOG_OF_INDEX_BYTES = 9, HAS_ONLY_STRINGS = 10, COUNT = 24, INDEXES = 32 };

	if (layout->minor <= 10) {
		uint64_t slots = python_word(memory, keys + OLD_SLOTS);

		return (struct entries){ .first = keys + OLD_INDEXES +
						  slots * (slots > 0xff ? 2 : 1),
					 .count = python_word(memory, keys + OLD_COUNT),
					 .size = 24 };
	}

	uint64_t log_of_index_bytes = python_number(memory, keys + LOG_OF_INDEX_BYTES, 1) & 63;

	return (struct entries){ .first = keys + INDEXES + (UINT64_C(1) << log_of_index_bytes),
				 .count = python_word(memory, keys + COUNT),
				 .size = python_number(memory, keys + HAS_ONLY_STRINGS, 1) ? 16
											   : 24 };
}

uint64_t python_attribute(const struct python_layout *layout, struct python_memory *memory,
			  uint64_t object, const char *name)
{
	struct dictionary dict = dictionary_of_instance(layout, memory, object);
	struct entries entries = entries_of(layout, memory, dict.keys);
	char text[64];

	for (uint64_t i = 0; i < entries.count && entries.count <= MAX_ATTRIBUTES; i++) {
		uint64_t end = entries.first + (i + 1) * entries.size;
		uint64_t key = python_word(memory, end - 16);

		if (!key || python_word(memory, key + OBJECT_SIZE) != strlen(name))
			continue;

		size_t len = python_string(layout, memory, key, text, sizeof(text));

		if (slice_is(slice_between(text, text + len), name))
			return python_word(memory, dict.values ? dict.values + 8 * i : end - 8);
	}
	return 0;
}
