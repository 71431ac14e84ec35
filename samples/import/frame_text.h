/* The parts of a frame that many tools spell alike. */
#pragma once

#include "base/buf.h"
#include "samples/profile.h"

struct source_text {
	struct slice file;
	uint32_t line, column;
};

/* Reads FILE:LINE[:COLUMN]. */
bool parse_source(struct slice text, struct source_text *source);
void frame_set_source(struct profile *p, struct frame *frame, const struct source_text *source);

/* Removes "+0x1f", "+31" or " + 31" from the end, and says whether it was there. */
bool drop_offset(struct slice *symbol);
/* Removes " (MODULE)" from the end, and returns the module; or nothing. */
struct slice drop_module(struct slice *text);
/* The parenthesis that closes the one that `text` begins with, past any literals; or NULL. */
const char *find_closing_parenthesis(struct slice text);
/*
 * Removes "(NAME=VALUE, ...)". lldb puts it in a name's first parentheses, even if they are those
 * of operator() or of a lambda's enclosing function. The result may lie in `storage`.
 */
struct slice without_named_arguments(struct slice text, struct buf *storage);

/* Whether it is one of the tools' words for that. The next two then set nothing. */
bool is_unknown_name(struct slice text);
void frame_set_symbol(struct profile *p, struct frame *frame, struct slice symbol);
/* A file whose name has no dot is taken for the program itself. */
void frame_set_module(struct profile *p, struct frame *frame, struct slice path);
/* For a name that need not be a function's, and may hold blanks: a thread's, or a JIT's. */
void frame_set_label(struct profile *p, struct frame *frame, struct slice label);

/* Reads "[ADDRESS ]SYMBOL[+OFFSET][ (MODULE)]", as perf and the BPF tools print. Never fails. */
bool parse_profiler_frame(struct profile *p, struct slice text, struct frame *frame);
/* Drops what someone wrote after it: "libc.so.6 stuck here". A path may have blanks before that. */
struct slice without_remark_on_library(struct slice text);
