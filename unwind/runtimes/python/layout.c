#include "unwind/runtimes/python/layout.h"

#include "base/cursor.h"

#define MAX_OFFSET (1024 * 1024)

/* From the version with the table on, a number in `runtime` to `code` is the index of its word. */
static const struct python_layout layouts[] = {
	{ .minor = 9,
	  .runtime = { .interpreters = 32, .gil = 352 },
	  .interpreter = { .next = 0, .threads = 8 },
	  .thread = { .next = 8, .interpreter = 16, .pthread = 176, .frame = 24 },
	  .frame = { .previous = 24, .code = 32, .instruction = 104, .locals = 360, .state = 116 },
	  .code = { .file = 104, .name = 112, .lines = 120, .first_line = 40 },
	  .ascii_size = 48,
	  .compact_size = 72 },
	{ .minor = 10,
	  .runtime = { .interpreters = 32, .gil = 352 },
	  .interpreter = { .next = 0, .threads = 8 },
	  .thread = { .next = 8, .interpreter = 16, .pthread = 176, .frame = 24 },
	  .frame = { .previous = 24, .code = 32, .instruction = 96, .locals = 352, .state = 108 },
	  .code = { .file = 104, .name = 112, .lines = 120, .first_line = 40 },
	  .ascii_size = 48,
	  .compact_size = 72 },
	{ .minor = 11,
	  .runtime = { .interpreters = 40, .gil = 360 },
	  .interpreter = { .next = 0, .threads = 16 },
	  .thread = { .next = 8, .interpreter = 16, .pthread = 152, .tid = 160, .frame = 56 },
	  .call = { .frame = 8, .previous = 16 },
	  .frame = { .previous = 48, .code = 32, .instruction = 56, .locals = 72, .state = 69 },
	  .code = { .file = 112, .name = 120, .lines = 136, .first_line = 72, .instructions = 184 },
	  .ascii_size = 48,
	  .compact_size = 72,
	  .type_shared_keys = 872 },
	{ .minor = 12,
	  .runtime = { .interpreters = 40 },
	  .interpreter = { .next = 0, .threads = 72, .gil_pointer = 384 },
	  .thread = { .next = 8, .interpreter = 16, .pthread = 136, .tid = 144, .frame = 56 },
	  .call = { .frame = 0, .previous = 8 },
	  .frame = { .previous = 8, .code = 0, .instruction = 56, .locals = 72, .state = 70 },
	  .code = { .file = 112, .name = 120, .lines = 136, .first_line = 68, .instructions = 192 },
	  .ascii_size = 40,
	  .compact_size = 56,
	  .type_shared_keys = 880 },
	{ .minor = 13,
	  .runtime = { .interpreters = 5 },
	  .interpreter = { .next = 8, .threads = 9, .gil_pointer = 14 },
	  .thread = { .next = 21, .interpreter = 22, .pthread = 24, .tid = 25, .frame = 23 },
	  .frame = { .previous = 29, .code = 30, .instruction = 31, .locals = 32, .state = 33 },
	  .code = { .file = 35, .name = 36, .lines = 38, .first_line = 39, .instructions = 43 },
	  .ascii_size = 40,
	  .compact_size = 56,
	  .type_shared_keys = 880 },
	{ .minor = 14,
	  .runtime = { .interpreters = 5 },
	  .interpreter = { .next = 8, .threads = 9, .gil_pointer = 15 },
	  .thread = { .next = 24, .interpreter = 25, .pthread = 27, .tid = 28, .frame = 26 },
	  .frame = { .previous = 32, .code = 33, .instruction = 34, .locals = 35, .state = 36 },
	  .code = { .file = 40, .name = 41, .lines = 43, .first_line = 44, .instructions = 48 },
	  .ascii_size = 40,
	  .compact_size = 56,
	  .type_shared_keys = 880 },
};

static uint64_t table_word(struct slice table, size_t index)
{
	struct cursor cursor = cursor_over(table.ptr, table.len);

	cursor_take(&cursor, 8 * index);

	uint64_t word = cursor_uint(&cursor, 8);

	return cursor.failed ? UINT64_MAX : word;
}

const char *python_layout_init(struct python_layout *layout, uint32_t minor, struct slice table)
{
	enum { VERSION_WORD = 1, FREE_THREADED_WORD = 2 };
	static const char damaged[] = "a build whose table of offsets is not understood";
	uint32_t *const indexes[] = {
		&layout->runtime.interpreters,
		&layout->interpreter.next,
		&layout->interpreter.threads,
		&layout->interpreter.gil_pointer,
		&layout->thread.next,
		&layout->thread.interpreter,
		&layout->thread.pthread,
		&layout->thread.tid,
		&layout->thread.frame,
		&layout->frame.previous,
		&layout->frame.code,
		&layout->frame.instruction,
		&layout->frame.locals,
		&layout->frame.state,
		&layout->code.file,
		&layout->code.name,
		&layout->code.lines,
		&layout->code.first_line,
		&layout->code.instructions,
	};

	*layout = layouts[minor - OLDEST_PYTHON_MINOR];
	if (minor < FIRST_MINOR_WITH_TABLE)
		return NULL;
	if (!slice_starts_with(table, "xdebugpy") ||
	    table_word(table, VERSION_WORD) >> 16 != (3 << 8 | minor))
		return damaged;
	if (table_word(table, FREE_THREADED_WORD))
		return "a free-threaded build";
	for (size_t i = 0; i < ARRAY_LEN(indexes); i++) {
		uint64_t offset = table_word(table, *indexes[i]);

		if (offset > MAX_OFFSET)
			return damaged;
		*indexes[i] = offset;
	}
	return NULL;
}
