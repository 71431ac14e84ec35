/* gdb's backtraces, also as pstack, pt-stalk, pt-pmp and stackpmp save them. */
#include <inttypes.h>

#include "samples/import/format.h"
#include "samples/import/gdb_frame.h"
#include "samples/import/gdb_header.h"
#include "samples/label.h"
#include "samples/text_fields.h"

#define MAX_WRAPPED_LINES 256

/* The stack being read. */
struct backtrace {
	bool open;
	bool has_header;
	bool from_top; /* its first frame is #0 */
	uint64_t last_number;
	struct sample sample;
	enum stack_end end;
	string_id reason;
};

/* A frame that the next line may continue. */
struct wrapped_frame {
	struct buf text;
	enum gdb_frame_shape shape;
	uint64_t number, line_number;
	unsigned line_count; /* 0 if there is no such frame */
};

struct gdb_reader {
	struct reader *reader;
	struct profile *profile;
	struct stack_builder *builder;
	bool ours; /* stackpmp wrote this part */
	struct thread process;
	thread_id current_thread; /* whose stack a plain `bt` shows */
	struct backtrace backtrace;
	struct wrapped_frame wrapped;
	struct buf memo_key;

	/*
	 * Stacks without a header are held back, while their weight is not 0. A plain `bt` is
	 * dropped if `thread apply all bt` repeats it. A lone #0 is what gdb prints on attaching
	 * or switching threads, and counts only if its snapshot has nothing else.
	 */
	struct sample plain, lone;
};

static void release_plain(struct gdb_reader *g)
{
	if (g->plain.weight)
		reader_add_sample(g->reader, &g->plain);
	g->plain.weight = 0;
}

static void release_held(struct gdb_reader *g)
{
	release_plain(g);
	if (g->lone.weight && !g->reader->in_snapshot)
		reader_add_sample(g->reader, &g->lone);
	g->lone.weight = 0;
}

static void end_backtrace(struct gdb_reader *g)
{
	struct backtrace *bt = &g->backtrace;
	size_t depth = stack_builder_depth(g->builder);

	if (!bt->open)
		return;
	bt->sample.stack = stack_builder_finish(g->builder, bt->end, bt->reason);
	if (bt->has_header) {
		if (g->plain.stack == bt->sample.stack)
			g->plain.weight = 0;
		reader_add_sample(g->reader, &bt->sample);
	} else if (depth > 1) {
		release_plain(g);
		g->plain = bt->sample;
	} else if (bt->from_top) {
		g->lone = bt->sample;
	}
	*bt = (struct backtrace){ 0 };
}

static void begin_backtrace(struct gdb_reader *g, thread_id thread)
{
	end_backtrace(g);
	g->backtrace =
		(struct backtrace){ .open = true, .sample = { .weight = 1, .thread = thread } };
}

/* Arguments differ from thread to thread and tell nothing, so they are no part of the key. */
static draft_id draft_of(struct gdb_reader *g, const struct gdb_frame_text *parts)
{
	struct buf *key = &g->memo_key;

	buf_clear(key);
	buf_add_slice(key, parts->head);
	if (g->ours) {
		buf_add_char(key, '\n');
		buf_add_slice(key, parts->arguments);
	}
	buf_add_char(key, '\n');
	buf_add_slice(key, parts->location);

	draft_id draft = stack_builder_recall(g->builder, buf_slice(key));

	if (draft == NOT_INTERNED) {
		struct frame frame = gdb_frame_parse(g->profile, parts, g->ours);

		draft = stack_builder_draft(g->builder, &frame);
		stack_builder_remember(g->builder, buf_slice(key), draft);
	}
	return draft;
}

static bool continues_backtrace(const struct gdb_reader *g, uint64_t number)
{
	return g->backtrace.open &&
	       (!stack_builder_depth(g->builder) || number > g->backtrace.last_number);
}

static void add_frame(struct gdb_reader *g, uint64_t number, draft_id draft)
{
	struct backtrace *bt = &g->backtrace;

	if (!continues_backtrace(g, number)) {
		begin_backtrace(g, g->current_thread);
		bt->from_top = number == 0;
	}
	/* An error that gdb printed before this frame did not end the stack after all. */
	bt->end = STACK_COMPLETE;
	bt->reason = 0;
	bt->last_number = number;
	stack_builder_push(g->builder, draft);
}

static void end_wrapped_frame(struct gdb_reader *g)
{
	struct wrapped_frame *frame = &g->wrapped;
	struct slice text = buf_slice(&frame->text);
	struct gdb_frame_text parts;

	frame->line_count = 0;
	if (gdb_frame_split(text, &parts) != GDB_FRAME_NO_ARGUMENTS) {
		add_frame(g, frame->number, draft_of(g, &parts));
		return;
	}

	bool in_backtrace = continues_backtrace(g, frame->number);

	if (in_backtrace || slice_starts_with(text, "0x"))
		reader_count_unreadable(g->reader, frame->line_number, text);
	/* Leaving it out would show a call that was never made. */
	if (in_backtrace)
		add_frame(g, frame->number, stack_builder_draft(g->builder, &(struct frame){ 0 }));
}

/* Takes "#N" and the blanks after it. */
static bool take_frame_number(struct slice *line, uint64_t *number)
{
	struct slice rest = *line;

	if (!slice_take(&rest, "#") || !slice_take_decimal(&rest, number) ||
	    !slice_take(&rest, " "))
		return false;
	while (slice_take(&rest, " "))
		;
	*line = rest;
	return true;
}

static void read_frame(struct gdb_reader *g, uint64_t number, struct slice text)
{
	struct wrapped_frame *frame = &g->wrapped;
	struct gdb_frame_text parts;

	frame->shape = gdb_frame_split(text, &parts);
	if (frame->shape == GDB_FRAME_WHOLE) {
		add_frame(g, number, draft_of(g, &parts));
		return;
	}
	buf_clear(&frame->text);
	buf_add_slice(&frame->text, text);
	frame->number = number;
	frame->line_number = g->reader->lines.number;
	frame->line_count = 1;
}

static bool begins_something(struct slice line)
{
	uint64_t number;

	return take_frame_number(&line, &number) || slice_starts_with(line, "Thread ") ||
	       slice_starts_with(line, "TS ") || slice_starts_with(line, STOPPED_LINE) ||
	       slice_starts_with(line, PROCESS_LINE) || slice_starts_with(line, "(gdb)");
}

static bool continues_frame(const struct wrapped_frame *frame, struct slice line)
{
	if (!line.len || frame->line_count == MAX_WRAPPED_LINES || frame->text.len > MAX_LINE_LEN)
		return false;
	if (frame->shape == GDB_FRAME_OPEN_ARGUMENTS)
		return !begins_something(line);
	if (frame->shape == GDB_FRAME_NO_ARGUMENTS)
		return line.ptr[0] == '(' && !begins_something(line);
	/* `bt full` may list a variable called "at" or "from". */
	return (slice_take(&line, "at ") || slice_take(&line, "from ")) &&
	       !slice_starts_with(line, "=");
}

/* Returns whether the line was a part of the frame. */
static bool read_wrapped_line(struct gdb_reader *g, struct slice line)
{
	struct wrapped_frame *frame = &g->wrapped;
	struct gdb_frame_text parts;

	if (!continues_frame(frame, line)) {
		end_wrapped_frame(g);
		return false;
	}
	buf_add_char(&frame->text, ' ');
	buf_add_slice(&frame->text, line);
	frame->line_count++;
	frame->shape = gdb_frame_split(buf_slice(&frame->text), &parts);
	if (frame->shape == GDB_FRAME_WHOLE)
		end_wrapped_frame(g);
	return true;
}

static thread_id thread_of(struct gdb_reader *g, const struct gdb_thread_header *header)
{
	struct thread thread = g->process;

	if (header->pid)
		thread.pid = header->pid;
	thread.tid = header->tid;
	thread.name = gdb_add_string(g->profile, header->name, g->ours);
	return profile_add_thread(g->profile, &thread);
}

static void read_thread_header(struct gdb_reader *g, const struct gdb_thread_header *header)
{
	begin_backtrace(g, thread_of(g, header));
	g->backtrace.has_header = true;
	gdb_parse_sample_fields(g->profile, header->fields, &g->backtrace.sample);
}

static void set_end(struct gdb_reader *g, enum stack_end end, struct slice reason)
{
	if (!g->backtrace.open)
		return;
	g->backtrace.end = end;
	g->backtrace.reason = gdb_add_string(g->profile, reason, g->ours);
}

static void read_stop_reason(struct gdb_reader *g, struct slice reason)
{
	struct slice detail = reason;
	enum stack_end end;

	if (stack_end_from_name(slice_take_until(&detail, ':'), &end) &&
	    stack_end_is_truncation(end))
		set_end(g, end, slice_trim(detail));
	else
		set_end(g, STACK_TRUNCATED, reason);
}

/* Returns whether the line tells why a stack ends. */
static bool read_stack_end(struct gdb_reader *g, struct slice line)
{
	bool is_empty = !stack_builder_depth(g->builder);

	if (slice_take(&line, STOPPED_LINE))
		read_stop_reason(g, line);
	else if (slice_starts_with(line, "(More stack frames follow"))
		set_end(g, STACK_TRUNCATED, slice_of("more stack frames follow"));
	else if (slice_starts_with(line, "Previous frame "))
		set_end(g, STACK_TRUNCATED, line);
	else if (slice_starts_with(line, "Cannot access memory at address"))
		set_end(g, is_empty ? STACK_UNREAD : STACK_TRUNCATED,
			slice_of("cannot access memory"));
	else if (is_empty && slice_ends_with(line, "]") && slice_take(&line, NO_STACK_PREFIX))
		set_end(g, STACK_UNREAD, (struct slice){ line.ptr, line.len - 1 });
	else
		return false;
	return true;
}

static void begin_process(struct gdb_reader *g, bool ours)
{
	end_backtrace(g);
	stack_builder_forget_modules(g->builder);
	g->ours = ours;
	g->process = (struct thread){ 0 };
	g->current_thread = 0;
}

static void read_process_line(struct gdb_reader *g, struct slice line)
{
	struct origin origin = { .unit = UNIT_SAMPLES };

	begin_process(g, true);
	release_held(g);
	gdb_parse_process_line(g->profile, line, &g->process, &origin);
	reader_set_origin(g->reader, &origin);
}

static void read_module_line(struct gdb_reader *g, struct slice line)
{
	struct module module = { 0 };

	end_backtrace(g);
	gdb_parse_module_line(g->profile, line, &module);
	stack_builder_add_module(g->builder, &module);
}

static void end_snapshot(struct gdb_reader *g, int64_t time_ns)
{
	begin_process(g, false);
	release_held(g);
	reader_end_snapshot(g->reader, time_ns);
	reader_set_origin(g->reader, &(struct origin){ .unit = UNIT_SAMPLES });
}

static void read_other_line(struct gdb_reader *g, struct slice line)
{
	struct gdb_thread_header header;
	int64_t time_ns;

	if (gdb_parse_thread_header(line, &header)) {
		read_thread_header(g, &header);
	} else if (read_stack_end(g, line)) {
		return;
	} else if (parse_ts_line(line, &time_ns)) {
		end_snapshot(g, time_ns);
	} else if (slice_starts_with(line, PROCESS_LINE)) {
		read_process_line(g, line);
	} else if (g->ours && slice_starts_with(line, MODULE_LINE)) {
		read_module_line(g, line);
	} else if (gdb_parse_current_thread(line, &header)) {
		end_backtrace(g);
		g->current_thread = thread_of(g, &header);
	} else if (slice_starts_with(line, "(gdb)") || slice_starts_with(line, "[Inferior ") ||
		   slice_starts_with(line, "[New ")) {
		end_backtrace(g);
	}
}

static struct slice without_indentation(struct slice line)
{
	while (slice_take(&line, " ") || slice_take(&line, "\t"))
		;
	return line;
}

static void read_line(struct gdb_reader *g, struct slice line)
{
	uint64_t number;

	if (g->wrapped.line_count && read_wrapped_line(g, line))
		return;
	if (take_frame_number(&line, &number))
		read_frame(g, number, line);
	else if (line.len)
		read_other_line(g, line);
}

static int read_gdb(struct reader *r, struct error *err)
{
	struct gdb_reader g = { .reader = r,
				.profile = r->import->profile,
				.builder = &r->builder };
	struct slice line;
	int rc = 0;

	while (rc == 0 && lines_next(&r->lines, &line)) {
		read_line(&g, without_indentation(line));
		if (stack_builder_depth(g.builder) > MAX_STACK_DEPTH)
			rc = error_set(err, EFBIG,
				       "line %" PRIu64 ": the stack is deeper than the limit of %d",
				       r->lines.number, MAX_STACK_DEPTH);
	}
	if (rc == 0) {
		if (g.wrapped.line_count)
			end_wrapped_frame(&g);
		end_backtrace(&g);
	}
	release_held(&g);
	buf_deinit(&g.wrapped.text);
	buf_deinit(&g.memo_key);
	return rc;
}

static bool recognizes_gdb(struct slice line)
{
	struct gdb_frame_text parts;
	uint64_t number;

	line = without_indentation(line);
	return slice_starts_with(line, PROCESS_LINE) ||
	       (take_frame_number(&line, &number) &&
		gdb_frame_split(line, &parts) != GDB_FRAME_NO_ARGUMENTS);
}

const struct format gdb_format = {
	.name = "gdb's backtraces (\"#0  0x... in function () ...\")",
	.recognizes = recognizes_gdb,
	.read = read_gdb,
};
