/* eu-stack's backtraces, and those that have frames like its: systemd-coredump's and MySQL's. */
#include "base/scan.h"
#include "samples/import/dialects.h"
#include "samples/import/frame_text.h"

/* pt-pmp joins a frame and its source line with these. */
#define JOINED_SOURCE "   "

bool is_plain_frame(struct slice text)
{
	uint64_t addr;

	return take_address(&text, &addr) && (!text.len || take_blanks(&text)) &&
	       !slice_starts_with(text, "in ") && !slice_is(text, "in");
}

/* What -c adds: how the frame was found. */
static void drop_unwind_source(struct slice *text)
{
	static const char *const marks[] = { "[initial]", "[inline]", "[eh_frame]", "[dwarf]",
					     "[ebl]",	  "[none]",   "[other]" };

	for (size_t i = 0; i < ARRAY_LEN(marks); i++)
		if (drop_suffix(text, marks[i]))
			*text = without_trailing_blanks(*text);
}

static void drop_source(struct profile *p, struct slice *text, struct frame *frame)
{
	static const char *const separators[] = { JOINED_SOURCE, " at ", " " };
	struct source_text source;

	for (size_t i = 0; i < ARRAY_LEN(separators); i++) {
		const char *separator = find_last_text(*text, separators[i]);
		struct slice rest = *text;

		if (separator && parse_source(cut_at(&rest, separator, separators[i]), &source)) {
			frame_set_source(p, frame, &source);
			*text = without_trailing_blanks(rest);
			return;
		}
	}
}

/* " - MODULE". A template's argument can have such a dash too, but not before a path. */
static struct slice drop_dashed_module(struct slice *text)
{
	const char *dash = find_text(*text, " - /");

	if (!dash && (dash = find_last_text(*text, " - ")) &&
	    has_char(slice_between(dash, slice_end(*text)), '>'))
		dash = NULL;
	return dash ? cut_at(text, dash, " - ") : slice_of("");
}

/* ADDRESS[ - 1][ NAME][ - MODULE| (MODULE + OFFSET)][ [at] SOURCE] */
static bool parse_plain_frame(struct profile *p, struct slice text, struct frame *frame)
{
	take_address(&text, &frame->addr);
	if (slice_starts_with(text, " - 1 ") || slice_is(text, " - 1"))
		slice_take(&text, " - 1");
	while (slice_starts_with(text, "  "))
		slice_take(&text, " ");
	drop_source(p, &text, frame);
	drop_suffix(&text, " -"); /* mail has broken off the module */
	drop_unwind_source(&text);

	struct slice module = drop_dashed_module(&text);

	if (!module.len) {
		module = drop_module(&text);
		drop_offset(&module);
	}
	frame_set_module(p, frame, module);
	frame_set_symbol(p, frame, slice_trim(text));
	return true;
}

void plain_read_frame(struct backtraces *b, uint64_t number, struct slice text)
{
	backtrace_read_frame(b, number, text, parse_plain_frame, DIALECT_PLAIN);
}

/* -b and -s each add a line below a frame. */
static bool read_frame_detail(struct backtraces *b, struct slice line)
{
	uint64_t position = lines_position(&b->reader->lines);
	struct source_text source;

	if (b->current.dialect != DIALECT_PLAIN || !stack_builder_depth(b->builder) ||
	    position != b->current.last_line + 1)
		return false;
	if (first_char(line) == '[' && find_text(line, "]@0x")) {
		b->current.last_line = position;
		return true;
	}
	if (!parse_source(line, &source) || find_text(line, ": ") ||
	    (!b->reader->lines.indent && has_char(line, ' ')))
		return false;

	struct frame frame = stack_builder_pop(b->builder);

	frame_set_source(b->profile, &frame, &source);
	stack_builder_push(b->builder, stack_builder_draft(b->builder, &frame));
	return true;
}

/* "eu-stack: [dwfl_thread_getframes ]tid N[ at ADDRESS in MODULE]: REASON" follows the frames. */
static bool read_complaint(struct backtraces *b, struct slice line)
{
	if (!take_through(&line, "stack: ") || !take_through(&line, "tid ") ||
	    take_id(&line) != profile_thread(b->profile, b->current.sample.thread)->tid ||
	    !take_through(&line, ": "))
		return false;
	backtrace_set_end(b, stack_builder_depth(b->builder) ? STACK_TRUNCATED : STACK_UNREAD,
			  profile_add_string(b->profile, line));
	return true;
}

static bool read_header(struct backtraces *b, struct slice rest)
{
	int32_t tid = take_id(&rest);

	if (!tid || !slice_is(rest, ":"))
		return false;
	backtrace_begin_thread(b, tid, slice_of(""), DIALECT_PLAIN);
	return true;
}

bool eu_stack_read_line(struct backtraces *b, struct slice line)
{
	if (slice_take(&line, "TID "))
		return read_header(b, line);
	if (slice_take(&line, "PID ")) {
		int32_t pid = take_id(&line);

		if (!slice_starts_with(line, " - "))
			return false;
		backtrace_end(b);
		b->process = (struct thread){ .pid = pid };
		return true;
	}
	return b->current.dialect == DIALECT_PLAIN &&
	       (read_frame_detail(b, line) || read_complaint(b, line));
}

/* "[Message: ]Process 60 (mill) of user 0 dumped core." */
static bool read_crashed_process(struct backtraces *b, struct slice line)
{
	if (!slice_ends_with(line, " dumped core.") || !take_through(&line, "Process "))
		return false;

	int32_t pid = take_id(&line);
	const char *end = find_last_text(line, ") of user ");

	if (!end || !slice_take(&line, " ("))
		return false;
	backtrace_end(b);
	b->process = (struct thread){
		.pid = pid,
		.process_name = profile_add_string(b->profile, slice_between(line.ptr, end)),
	};
	return true;
}

bool coredump_read_line(struct backtraces *b, struct slice line)
{
	if (slice_take(&line, "Stack trace of thread "))
		return read_header(b, line);
	return read_crashed_process(b, line);
}
