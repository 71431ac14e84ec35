/*
 * The one reader of lines. What saving and pasting do to text is undone here, so that no format
 * has to know of it: any line end, byte order marks, colours, pager prompts, prefixes, the records
 * of container and system logs, markup, a terminal's wrapping, double spacing, and blanks at either
 * end.
 */
#pragma once

#include "base/buf.h"
#include "base/input.h"

#define MAX_LINE_LEN (8 * MIB)

/* Set `input` and zero the rest. */
struct lines {
	struct input *input;
	/* Of the line last returned. */
	uint64_t number;
	size_t indent;
	bool has_stamps;
	size_t quote_count; /* how many '>' were taken from its start */
	bool too_long;
	bool lacks_end; /* it is the last, and may have been cut */

	bool keeps_stamps;
	bool has_markup;
	bool is_double_spaced, follows_text;
	uint64_t dropped_blanks;
	struct buf prefix; /* an example of what precedes each line, after any stamps */
	size_t wrap_width; /* where a terminal broke long frames, or 0 */

	/* So many unread bytes need no repair; or so many lines are not even checked for that. */
	size_t clean_len, doubted_lines;

	struct buf held; /* lines, between CRs, that came as one */
	size_t held_taken;
	bool held_is_repaired; /* and is one line of the file */
	struct buf repaired, unmarked, joined;
};

void lines_deinit(struct lines *lines);
/* False at the end, or after a failure. The line is valid until the next call. */
bool lines_next(struct lines *lines, struct slice *line);
/* After the last line: 0 if it was the end of the input, or else the failure. */
int lines_result(const struct lines *lines, struct error *err);

/* Like `number`, but such that lines which follow one another differ by one. */
static inline uint64_t lines_position(const struct lines *lines)
{
	return lines->number - lines->dropped_blanks;
}

/* Whether lines that were taken from the input are still to be returned. */
static inline bool lines_are_held(const struct lines *lines)
{
	return lines->held_taken < lines->held.len;
}

/*
 * For a frame that mail has wrapped inside a template's arguments: adds to it the '>' that began
 * the last line, beyond the `quote_count` of the frame's first line. Returns whether there was one.
 */
bool restore_brackets(const struct lines *lines, size_t quote_count, struct buf *frame);

/* The `wrap_width` for a text that begins so. */
size_t find_wrap_width(struct slice text);
