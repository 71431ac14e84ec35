/*
 * The pstack that does not run gdb:
 *
 *   thread: 0, lwp: 51, type: 0
 *   #0  0x00007f0000000010 in nap(ms=5)+26 in /lib/libx.so at nap.c:30
 */
#include "base/scan.h"
#include "samples/import/dialects.h"
#include "samples/import/frame_text.h"

bool pstack_recognizes(struct slice line)
{
	return slice_starts_with(line, "thread: ") && find_text(line, ", lwp: ");
}

bool pstack_read_line(struct backtraces *b, struct slice line)
{
	if (!pstack_recognizes(line))
		return false;
	take_through(&line, ", lwp: ");
	backtrace_begin_thread(b, take_id(&line), slice_of(""), DIALECT_PSTACK);
	return true;
}

static bool parse_frame(struct profile *p, struct slice text, struct frame *frame)
{
	CLEANUP(buf_deinit) struct buf name = { 0 };
	struct source_text source;
	const char *separator;

	take_address(&text, &frame->addr); /* an inlined frame has none */
	take_blanks(&text);
	if (!slice_take(&text, "in "))
		return false;

	struct slice rest = text;

	if ((separator = find_last_text(text, " at ")) &&
	    parse_source(cut_at(&rest, separator, " at "), &source)) {
		frame_set_source(p, frame, &source);
		text = rest;
	}
	if ((separator = find_last_text(text, " in ")))
		frame_set_module(p, frame, cut_at(&text, separator, " in "));
	drop_offset(&text);
	if (!drop_suffix(&text, "()"))
		text = without_named_arguments(text, &name);
	drop_suffix(&text, "*"); /* a signal's frame */
	drop_suffix(&text, "!"); /* named by the symbol table */
	frame_set_symbol(p, frame, text);
	return true;
}

void pstack_read_frame(struct backtraces *b, uint64_t number, struct slice text)
{
	backtrace_read_frame(b, number, text, parse_frame, DIALECT_PSTACK);
}
