#include "samples/import/backtraces.h"

static void release_plain(struct backtraces *b)
{
	if (b->plain.weight)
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

void backtrace_end(struct backtraces *b)
{
	struct backtrace *bt = &b->current;
	size_t depth = stack_builder_depth(b->builder);

	if (!bt->open)
		return;
	bt->sample.stack = stack_builder_finish(b->builder, bt->end, bt->reason);
	if (bt->has_header) {
		if (b->plain.stack == bt->sample.stack)
			b->plain.weight = 0;
		reader_add_sample(b->reader, &bt->sample);
	} else if (depth > 1) {
		release_plain(b);
		b->plain = bt->sample;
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
					 .last_line = b->reader->lines.number,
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
	if (!stack_builder_depth(b->builder))
		bt->from_top = number == 0;
	/* An error that was printed before this frame did not end the stack after all. */
	bt->end = STACK_COMPLETE;
	bt->reason = 0;
	bt->dialect = dialect;
	bt->last_number = number;
	bt->last_line = b->reader->lines.number;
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

void backtrace_set_end(struct backtraces *b, enum stack_end end, string_id reason)
{
	if (!b->current.open)
		return;
	b->current.end = end;
	b->current.reason = reason;
}
