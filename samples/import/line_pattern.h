/*
 * Matches a whole line against a pattern, in which a blank stands for any run of blanks, and:
 *
 *   %n  a frame's number        %f  a function's name, which may hold blanks
 *   %a  an address, with 0x     %w  a function's name without blanks
 *   %t  a thread's id           %m  a module's path
 *   %l  a line number           %F  a source file's path
 *   %c  a count of threads      %s  FILE:LINE[:COLUMN], without blanks
 *   %x  any hexadecimal number  %S  the same, perhaps with blanks
 *   %*  any text, or none       %N  a thread's name, or other text that is kept
 *
 * A text takes as much as it can, and %* as little.
 */
#pragma once

#include "samples/import/frame_text.h"

/* What the pattern has no field for is empty or 0. */
struct line_fields {
	uint64_t number, addr, tid, count;
	struct slice function, module, name;
	struct source_text source;
};

/* Whether a line that begins with this byte can match. */
bool line_may_begin(const char *pattern, char first);
/* The work is bounded, so a line that needs very many tries does not match. */
bool line_matches(const char *pattern, struct slice line, struct line_fields *fields);
