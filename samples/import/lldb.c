/* lldb's backtraces. */
#include "base/scan.h"
#include "samples/import/dialects.h"
#include "samples/import/frame_text.h"

#define INLINED " [inlined] "

static bool take_frame_start(struct slice *line, uint64_t *number)
{
	slice_take(line, "* ");
	return slice_take(line, "frame #") && slice_take_decimal(line, number) &&
	       slice_take(line, ": ");
}

static bool take_thread_start(struct slice *line)
{
	slice_take(line, "* ");
	return slice_take(line, "thread #") && take_digits(line) &&
	       (!line->len || first_char(*line) == ',' || first_char(*line) == ':');
}

bool lldb_recognizes(struct slice line)
{
	uint64_t number;

	return take_frame_start(&line, &number) && (first_char(line) == '0' || has_char(line, '`'));
}

static void drop_source(struct profile *p, struct slice *text, struct frame *frame)
{
	const char *separator = find_last_text(*text, " at ");
	struct source_text source;
	struct slice rest = *text;

	if (!separator)
		return;

	struct slice place = cut_at(&rest, separator, " at ");

	if (parse_source(place, &source))
		frame_set_source(p, frame, &source);
	if (last_char(place) != ')')
		*text = rest;
}

/* [ADDRESS ]MODULE`[OUTER [inlined] ]NAME[(ARGUMENTS)][ + OFFSET][ at SOURCE][ [opt]] */
static bool parse_frame(struct profile *p, struct slice text, struct frame *frame)
{
	CLEANUP(buf_deinit) struct buf name = { 0 };
	bool has_address = take_address(&text, &frame->addr);

	take_blanks(&text);
	if (!has_char(text, '`')) {
		frame_set_module(p, frame, text);
		return has_address;
	}
	frame_set_module(p, frame, slice_take_until(&text, '`'));
	while (drop_suffix(&text, " [opt]") || drop_suffix(&text, " [inlined]") ||
	       drop_suffix(&text, " [artificial]"))
		;
	drop_source(p, &text, frame);
	take_through(&text, INLINED);
	drop_offset(&text);
	text = without_named_arguments(text, &name);
	if (!slice_starts_with(text, "___lldb_unnamed_symbol"))
		frame_set_symbol(p, frame, text);
	return true;
}

static void read_header(struct backtraces *b, struct slice line)
{
	struct slice id = line, name = slice_of("");

	if (take_through(&line, "name = '")) {
		const char *end = find_text(line, "', ");

		name = end ? slice_between(line.ptr, end) : slice_take_until(&line, '\'');
	}
	backtrace_begin_thread(b, take_through(&id, "tid = ") ? take_id(&id) : 0, name,
			       DIALECT_LLDB);
	/* `thread list` prints headers alone, so only a frame makes it a thread. */
	b->current.has_header = false;
}

bool lldb_read_line(struct lldb_reader *lldb, struct backtraces *b, struct slice line)
{
	struct slice rest = line;
	uint64_t number;

	if (take_frame_start(&rest, &number)) {
		if (b->current.dialect == DIALECT_LLDB && !stack_builder_depth(b->builder))
			b->current.has_header = !lldb->shows_one_thread;
		backtrace_read_frame(b, number, rest, parse_frame, DIALECT_LLDB);
	} else if (rest = line, take_thread_start(&rest)) {
		read_header(b, rest);
	} else if (slice_starts_with(line, "(lldb)")) {
		backtrace_end(b);
		lldb->shows_one_thread = !find_text(line, " all");
	} else if (slice_starts_with(line, "Process ") && slice_ends_with(line, " stopped")) {
		backtrace_end(b);
		take_through(&line, " ");
		b->process = (struct thread){ .pid = take_id(&line) };
		lldb->shows_one_thread = true;
	} else {
		return false;
	}
	return true;
}
