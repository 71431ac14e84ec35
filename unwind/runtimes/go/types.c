#include "unwind/runtimes/go/types.h"

#include "base/cursor.h"

#define MAX_FIELDS 256

/* Offsets in the description of any type, of a pointer and of a struct. */
enum { SIZE = 0, FLAGS = 20, KIND = 23, NAME = 40, TARGET = 48, FIELDS = 56, FIELD_COUNT = 64 };
enum { FIELD_NAME = 0, FIELD_TYPE = 8, FIELD_OFFSET = 16, FIELD_SIZE = 24 };
enum { KIND_MASK = 31, KIND_POINTER = 22, KIND_STRUCT = 25, NAME_HAS_EXTRA_STAR = 2 };

static struct cursor cursor_at(const struct go_table *table, uint64_t elf_addr)
{
	struct slice bytes = binary_bytes_at(table->binary, elf_addr);

	return cursor_over(bytes.ptr, bytes.len);
}

static uint64_t number_at(const struct go_table *table, uint64_t elf_addr, size_t size)
{
	struct cursor c = cursor_at(table, elf_addr);

	return cursor_uint(&c, size);
}

/* A byte of flags, a length and the text. */
static struct slice name_at(const struct go_table *table, uint64_t elf_addr)
{
	struct cursor c = cursor_at(table, elf_addr + 1);

	return cursor_slice(&c, cursor_varint(&c));
}

static bool is_of_kind(const struct go_table *table, uint64_t type, unsigned kind)
{
	return type && (number_at(table, type + KIND, 1) & KIND_MASK) == kind;
}

static int compare_name(const struct go_table *table, uint64_t type, struct slice wanted)
{
	struct slice name = name_at(table, table->types + number_at(table, type + NAME, 4));

	if (number_at(table, type + FLAGS, 1) & NAME_HAS_EXTRA_STAR)
		slice_take(&name, "*");
	return memcmp(name.ptr, wanted.ptr, MIN(name.len, wanted.len))
		       ?: COMPARE(name.len, wanted.len);
}

uint64_t go_type_named(const struct go_table *table, const char *name)
{
	for (size_t low = 0, high = table->type_links.len / 4; low < high;) {
		size_t middle = (low + high) / 2;
		struct cursor link = cursor_over(table->type_links.ptr + 4 * middle, 4);
		uint64_t type = table->types + cursor_uint(&link, 4);
		int order = compare_name(table, type, slice_of(name));

		if (order == 0)
			return type;
		if (order > 0)
			high = middle;
		else
			low = middle + 1;
	}
	return 0;
}

uint64_t go_type_target(const struct go_table *table, uint64_t pointer)
{
	return is_of_kind(table, pointer, KIND_POINTER)
		       ? go_pointer_at(table->binary, pointer + TARGET)
		       : 0;
}

struct go_field go_type_field(const struct go_table *table, uint64_t type, const char *name)
{
	if (!is_of_kind(table, type, KIND_STRUCT))
		return (struct go_field){ 0 };

	uint64_t field = go_pointer_at(table->binary, type + FIELDS);
	size_t count = MIN(number_at(table, type + FIELD_COUNT, 8), MAX_FIELDS);

	for (; count--; field += FIELD_SIZE) {
		if (!slice_is(name_at(table, go_pointer_at(table->binary, field + FIELD_NAME)),
			      name))
			continue;

		uint64_t field_type = go_pointer_at(table->binary, field + FIELD_TYPE);

		/* In Go 1.18 the lowest bit says whether the field is embedded. */
		return (struct go_field){ .type = field_type,
					  .offset = number_at(table, field + FIELD_OFFSET, 8) >>
						    (table->version < 19),
					  .size = number_at(table, field_type + SIZE, 8) };
	}
	return (struct go_field){ 0 };
}
