#include "samples/import/lines.h"

#include <inttypes.h>

#define UTF8_BOM "\xef\xbb\xbf"

static bool take_raw_line(struct lines *lines, struct slice *line)
{
	struct slice bytes = lines->input->unread;
	size_t searched = 0;
	const char *newline;

	while (!(newline = memchr(bytes.ptr + searched, '\n', bytes.len - searched))) {
		searched = bytes.len;
		if (searched > MAX_LINE_LEN)
			break;
		bytes = input_peek(lines->input, searched + 1);
		if (bytes.len == searched)
			break;
	}
	*line = newline ? slice_between(bytes.ptr, newline) : bytes;
	if (line->len > MAX_LINE_LEN) {
		lines->too_long = true;
		return false;
	}
	input_take(lines->input, line->len + (newline != NULL));
	return newline || line->len;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

bool lines_next(struct lines *lines, struct slice *line)
{
	if (!take_raw_line(lines, line))
		return false;
	lines->number++;
	slice_take(line, UTF8_BOM); /* on any line, because files get concatenated */
	while (line->len && is_blank(line->ptr[line->len - 1]))
		line->len--;
	return true;
}

int lines_result(const struct lines *lines, struct error *err)
{
	if (lines->input->failure)
		return input_result(lines->input, err);
	if (lines->too_long)
		return error_set(err, EFBIG, "line %" PRIu64 " is longer than the limit of %zu MiB",
				 lines->number + 1, MAX_LINE_LEN / MIB);
	return 0;
}
