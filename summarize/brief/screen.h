/* Lines of text that fit a terminal's width. */
#pragma once

#include "base/buf.h"

/* Set `columns` and zero the rest. */
struct screen {
	size_t columns;
	struct buf line; /* callers add printable text to it */
	struct buf text;
	size_t lines;
};

/* $COLUMNS, else the width of the terminal at `fd`, else 120. At least 40. */
size_t screen_columns(int fd);

void screen_deinit(struct screen *screen);
void screen_clear(struct screen *screen);
/* Ends the line with `tail`, which is ASCII. What precedes that is cut to fit. */
void screen_end_line(struct screen *screen, const char *tail);
/* Adds users' text, wrapped at blanks, with `lead` before its first line. */
void screen_add_paragraph(struct screen *screen, int indent, const char *lead, struct slice text);
