/*
 * The one reader of lines. What saving and pasting do to text is undone here, so that no format
 * has to know of it: a byte order mark, CRLF, blanks at the end, a missing last newline.
 */
#pragma once

#include "base/error.h"
#include "base/input.h"

#define MAX_LINE_LEN (8 * MIB)

/* Set `input` and zero the rest. */
struct lines {
	struct input *input;
	uint64_t number; /* of the line last returned */
	bool too_long;
};

/* False at the end, or after a failure. The line is valid until the next call. */
bool lines_next(struct lines *lines, struct slice *line);
/* After the last line: 0 if it was the end of the input, or else the failure. */
int lines_result(const struct lines *lines, struct error *err);
