#include "samples/import/backtraces.h"

#include "base/scan.h"
#include "samples/import/frame_text.h"

/* Mail is wrapped at 72 columns or more. Its quoting and a frame's number take some of them. */
#define MIN_MAIL_TEXT_LEN 50
#define MAX_MAIL_LINE_LEN 100
#define MAX_REMEMBERED_STACKS 131072

void backtraces_deinit(struct backtraces *b)
{
	buf_deinit(&b->broken.text);
	buf_deinit(&b->open_log_frame);
	map_deinit(&b->shown);
}

static void release_plain(struct backtraces *b)
{
	for (uint64_t i = 0; b->plain.weight && i <= b->plain_repeats; i++)
		reader_add_sample(b->reader, &b->plain);
	b->plain.weight = 0;
}

void backtraces_release(struct backtraces *b)
{
	release_plain(b);
	if (b->lone.weight && !b->reader->in_snapshot)
		reader_add_sample(b->reader, &b->lone);
	b->lone.weight = 0;
}

void backtraces_resume(struct backtraces *b)
{
	map_deinit(&b->shown);
}

/* Shifted by WITH_HEADER for what `thread apply` has shown. */
enum showing { SHOWN_SHORT = 1, SHOWN_FULL = 2, SHOWN_ANYHOW = 3 };
#define WITH_HEADER 2

static uint64_t *showings_of(struct backtraces *b, int32_t tid, stack_id stack)
{
	return map_slot(&b->shown, (uint64_t)tid << 32 | stack);
}

/*
 * A script may print the same stack again and again, with no sign that the program ran meanwhile.
 * So it is a repetition only if it comes in another form, or was asked for at a prompt.
 */
static bool is_repetition(struct backtraces *b, const struct backtrace *bt)
{
	int32_t tid = profile_thread(b->profile, bt->sample.thread)->tid;
	uint64_t form = bt->has_locals ? SHOWN_FULL : SHOWN_SHORT;

	if (bt->dialect != DIALECT_GDB || (bt->has_header && !tid))
		return false;
	if (b->shown.len > MAX_REMEMBERED_STACKS)
		backtraces_resume(b);
	if (bt->has_header)
		*showings_of(b, 0, bt->sample.stack) |= form << WITH_HEADER;

	uint64_t *shown = showings_of(b, tid, bt->sample.stack);
	uint64_t with_header = *shown >> WITH_HEADER;
	uint64_t alike = bt->has_header ? with_header : *shown & SHOWN_ANYHOW;

	*shown |= bt->has_header ? form << WITH_HEADER : form;
	if (!bt->has_header && with_header)
		return true;
	return alike && (!(alike & form) || (b->has_prompts && tid));
}

void backtrace_take_back_frame(struct backtraces *b)
{
	struct backtrace *bt = &b->current;
	size_t depth = stack_builder_depth(b->builder);

	/* A warning that the source has changed may come between them. */
	if (!depth || bt->last_line + 2 < lines_position(&b->reader->lines))
		return;
	if (depth > 1)
		stack_builder_pop(b->builder);
	b->reader->gap_count -= bt->ends_after_gap;
	backtrace_end(b);
}

void backtrace_end(struct backtraces *b)
{
	struct backtrace *bt = &b->current;
	size_t depth = stack_builder_depth(b->builder);

	if (!bt->open)
		return;
	bt->sample.stack = stack_builder_finish(b->builder, bt->end, bt->reason);
	if ((depth > 1 || bt->has_header) && is_repetition(b, bt)) {
		/* It counts once. */
	} else if (bt->has_header) {
		if (b->plain.stack == bt->sample.stack)
			b->plain.weight = 0;
		reader_add_sample(b->reader, &bt->sample);
	} else if (b->plain.weight && b->plain.stack == bt->sample.stack &&
		   b->plain.thread == bt->sample.thread) {
		b->plain_repeats++;
	} else if (depth > 1) {
		release_plain(b);
		b->plain = bt->sample;
		b->plain_repeats = 0;
	} else if (depth && bt->from_top) {
		b->lone = bt->sample;
	}
	*bt = (struct backtrace){ 0 };
}

void backtrace_begin(struct backtraces *b, thread_id thread, enum dialect dialect)
{
	backtrace_end(b);
	b->current = (struct backtrace){ .open = true,
					 .dialect = dialect,
					 .last_line = lines_position(&b->reader->lines),
					 .sample = { .weight = 1, .thread = thread } };
}

void backtrace_begin_thread(struct backtraces *b, int32_t tid, struct slice name,
			    enum dialect dialect)
{
	struct thread thread = b->process;

	thread.tid = tid;
	thread.name = profile_add_string(b->profile, name);
	backtrace_begin(b, profile_add_thread(b->profile, &thread), dialect);
	b->current.has_header = true;
}

bool backtrace_continues(const struct backtraces *b, uint64_t number)
{
	return b->current.open &&
	       (!stack_builder_depth(b->builder) || number > b->current.last_number);
}

void backtrace_add_frame(struct backtraces *b, uint64_t number, draft_id draft,
			 enum dialect dialect)
{
	struct backtrace *bt = &b->current;

	if (!backtrace_continues(b, number))
		backtrace_begin(b, b->current_thread, dialect);
	bt->ends_after_gap = stack_builder_depth(b->builder) && number > bt->last_number + 1;
	if (!stack_builder_depth(b->builder))
		bt->from_top = number == 0;
	else if (bt->ends_after_gap && !b->reader->gap_count++)
		b->reader->first_gap_number = b->reader->lines.number;
	/* An error that was printed before this frame did not end the stack after all. */
	bt->end = STACK_COMPLETE;
	bt->reason = 0;
	bt->dialect = dialect;
	bt->last_number = number;
	bt->last_line = lines_position(&b->reader->lines);
	stack_builder_push(b->builder, draft);
}

void backtrace_add_unreadable(struct backtraces *b, uint64_t number, struct slice text,
			      uint64_t line_number)
{
	bool continues = backtrace_continues(b, number);

	if (continues || slice_starts_with(text, "0x"))
		reader_count_unreadable(b->reader, line_number, text);
	if (!continues)
		return;
	b->current.last_number = number;
	reader_push_unknown(b->reader);
}

/* Other threads write to a log between its frames, but stamp their lines. */
static bool may_be_rest(const struct broken_frame *broken, const struct lines *lines,
			struct slice line)
{
	struct slice text = buf_slice(&broken->text);
	struct source_text source;

	if (!broken->may_go_on || lines_position(lines) != broken->last_line + 1 ||
	    broken->rest_count == MAX_WRAPPED_LINES || text.len > MAX_LINE_LEN ||
	    find_text(line, ": ") || find_text(line, "] [") ||
	    (lines->has_stamps && !broken->has_stamps && !lines->quote_count))
		return false;
	/* Mail breaks a line only where the next word does not fit. */
	return (!parse_source(text, &source) || first_char(line) == '[') &&
	       text.len + slice_take_word(&line).len >= MIN_MAIL_TEXT_LEN;
}

void backtrace_keep_rest(struct backtraces *b, struct slice line)
{
	const struct lines *lines = &b->reader->lines;
	struct broken_frame *broken = &b->broken;

	if (!may_be_rest(broken, lines, line))
		return;
	if (!restore_brackets(lines, broken->quote_count, &broken->text) ||
	    is_letter(first_char(line)))
		buf_add_char(&broken->text, ' ');
	buf_add_slice(&broken->text, line);
	broken->last_line++;
	broken->rest_count++;
}

static void mend_frame(struct backtraces *b, frame_parser *parse)
{
	draft_id draft = reader_draft(b->reader, buf_slice(&b->broken.text), parse);

	if (draft == NOT_INTERNED)
		return;
	stack_builder_pop(b->builder);
	stack_builder_push(b->builder, draft);
}

void backtrace_read_frame(struct backtraces *b, uint64_t number, struct slice text,
			  frame_parser *parse, enum dialect dialect)
{
	const struct lines *lines = &b->reader->lines;
	struct broken_frame *broken = &b->broken;
	draft_id draft = reader_draft(b->reader, text, parse);

	if (broken->rest_count && broken->last_line + 1 == lines_position(lines) &&
	    b->current.dialect == dialect && stack_builder_depth(b->builder) &&
	    number == b->current.last_number + 1)
		mend_frame(b, parse);
	if (draft == NOT_INTERNED)
		backtrace_add_unreadable(b, number, text, lines->number);
	else
		backtrace_add_frame(b, number, draft, dialect);
	*broken = (struct broken_frame){ broken->text, lines->quote_count, lines->has_stamps,
					 text.len < MAX_MAIL_LINE_LEN, lines->number };
	buf_clear(&broken->text);
	buf_add_slice(&broken->text, text);
}

void backtrace_set_end(struct backtraces *b, enum stack_end end, string_id reason)
{
	if (!b->current.open)
		return;
	b->current.end = end;
	b->current.reason = reason;
}
