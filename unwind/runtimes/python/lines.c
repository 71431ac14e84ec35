#include "unwind/runtimes/python/lines.h"

struct table {
	struct python_memory *memory;
	uint64_t next, end;
};

static bool has_more(const struct table *table)
{
	return table->next < table->end && !table->memory->failed;
}

static uint8_t take_byte(struct table *table)
{
	return has_more(table) ? python_number(table->memory, table->next++, 1) : 0;
}

/* Each pair of bytes says how far on the next line starts, and which line that is. */
static int64_t line_in_3_9(struct table *table, int64_t line, int64_t offset)
{
	for (int64_t start = 0; has_more(table) && (start += take_byte(table)) <= offset;)
		line += (int8_t)take_byte(table);
	return line;
}

/* Each pair of bytes is the length of a range, and its line. */
static int64_t line_in_3_10(struct table *table, int64_t line, int64_t offset)
{
	enum { NO_LINE = 0x80 };

	for (int64_t end = 0; has_more(table);) {
		end += take_byte(table);

		uint8_t step = take_byte(table);

		line += step == NO_LINE ? 0 : (int8_t)step;
		if (offset < end)
			return step == NO_LINE ? 0 : line;
	}
	return 0;
}

static int64_t take_signed(struct table *table)
{
	enum { GOES_ON = 0x40 };
	int64_t value = 0;
	uint8_t byte = GOES_ON;

	for (unsigned shift = 0; (byte & GOES_ON) && shift < 36; shift += 6) {
		byte = take_byte(table);
		value |= (int64_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has the top bit. It holds the entry's form and the range's length. */
static int64_t line_from_3_11(struct table *table, int64_t line, int64_t offset)
{
	enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14, NO_LINE = 15 };

	for (int64_t end = 0; has_more(table);) {
		uint8_t head = take_byte(table), form = head >> 3 & 15;

		if (!(head & 0x80))
			continue;
		if (form == NO_COLUMNS || form == LONG)
			line += take_signed(table);
		else if (form >= ONE_LINE && form < NO_COLUMNS)
			line += form - ONE_LINE;
		end += INT64_C(2) * ((head & 7) + 1);
		if (offset < end)
			return form == NO_LINE ? 0 : line;
	}
	return 0;
}

uint32_t python_line(const struct python_layout *layout, struct python_memory *memory,
		     uint64_t code, int64_t offset)
{
	uint64_t bytes = python_word(memory, code + layout->code.lines);
	struct table table = { .memory = memory, .next = bytes + BYTES_DATA };
	int64_t line = (int32_t)python_number(memory, code + layout->code.first_line, 4);

	table.end = table.next + python_word(memory, bytes + OBJECT_SIZE);
	if (offset >= 0 && layout->minor == 9)
		line = line_in_3_9(&table, line, offset);
	else if (offset >= 0 && layout->minor == 10)
		line = line_in_3_10(&table, line, offset);
	else if (offset >= 0)
		line = line_from_3_11(&table, line, offset);
	return line > 0 && line <= INT32_MAX ? line : 0;
}
