/* gdb's backtraces, also as gstack, pt-stalk, pt-pmp, quickstack and stackpmp print them. */
#include "base/scan.h"
#include "samples/import/dialects.h"
#include "samples/import/gdb_header.h"
#include "samples/label.h"
#include "samples/text_fields.h"

/* Arguments differ from thread to thread and tell nothing, so they are no part of the key. */
static draft_id draft_of(struct gdb_reader *g, const struct gdb_frame_text *parts)
{
	struct stack_builder *builder = g->backtraces->builder;
	struct slice arguments = g->ours ? parts->arguments : slice_of("");

	buf_clear(&g->memo_key);

	size_t len = parts->head.len + 1 + g->ours + arguments.len + parts->location.len;
	char *start = buf_reserve(&g->memo_key, len);
	char *end = mempcpy(start, parts->head.ptr, parts->head.len);

	*end++ = '\n';
	if (g->ours) {
		end = mempcpy(end, arguments.ptr, arguments.len);
		*end++ = '\n';
	}
	memcpy(end, parts->location.ptr, parts->location.len);

	struct slice key = { start, len };
	draft_id draft = stack_builder_recall(builder, key);

	if (draft == NOT_INTERNED) {
		struct frame frame = gdb_frame_parse(builder->profile, parts, g->ours);

		draft = stack_builder_draft(builder, &frame);
		stack_builder_remember(builder, key, draft);
	}
	return draft;
}

void gdb_reader_deinit(struct gdb_reader *g)
{
	VEC_FOR_EACH (known, &g->known)
		free(known->text);
	VEC_FREE(&g->known);
	buf_deinit(&g->memo_key);
	buf_deinit(&g->wrapped);
}

static draft_id learn_frame(struct gdb_reader *g, const struct gdb_frame_text *parts)
{
	draft_id draft = draft_of(g, parts);
	struct known_frame *known = VEC_SLOT(&g->known, draft + 1);

	if (g->ours)
		return draft;
	if (!known->text) {
		known->head_len = parts->head.len;
		known->location_len = parts->location.len;
		known->text = must_alloc(known->head_len + known->location_len + 1, 1);
		memcpy(mempcpy(known->text, parts->head.ptr, known->head_len), parts->location.ptr,
		       known->location_len);
	}
	g->known.items[g->last_known].next_plus_one = draft + 1;
	return draft;
}

/*
 * A frame mostly has the caller that it had last time. Two comparisons prove that, and spare the
 * reading of its arguments and the memo. Sets the shape and the draft.
 */
static bool is_as_predicted(struct gdb_reader *g, struct slice text)
{
	size_t next = g->known.len ? g->known.items[g->last_known].next_plus_one : 0;

	if (!next || g->ours)
		return false;

	const struct known_frame *known = &g->known.items[next];
	size_t len = known->head_len + known->location_len + strlen("()");

	if (text.len < len || (!known->location_len && text.len > len))
		return false;

	const char *location = slice_end(text) - known->location_len;

	g->shape = known->location_len ? GDB_FRAME_WHOLE : GDB_FRAME_NO_LOCATION;
	g->draft = next - 1;
	return text.ptr[known->head_len] == '(' && location[-1] == ')' &&
	       memcmp(text.ptr, known->text, known->head_len) == 0 &&
	       memcmp(location, known->text + known->head_len, known->location_len) == 0;
}

static void split_frame(struct gdb_reader *g, struct slice text)
{
	struct gdb_frame_text parts;

	g->shape = gdb_frame_split(text, &parts);
	g->draft = g->shape == GDB_FRAME_NO_ARGUMENTS ? NOT_INTERNED : learn_frame(g, &parts);
}

static void end_frame(struct gdb_reader *g)
{
	g->line_count = 0;
	if (g->draft == NOT_INTERNED) {
		backtrace_add_unreadable(g->backtraces, g->number, buf_slice(&g->wrapped),
					 g->line_number);
		return;
	}
	g->last_known = g->draft + 1;
	backtrace_add_frame(g->backtraces, g->number, g->draft, DIALECT_GDB);
}

void gdb_read_frame(struct gdb_reader *g, uint64_t number, struct slice text)
{
	g->number = number;
	if (number == 0)
		g->last_known = 0;
	if (!is_as_predicted(g, text))
		split_frame(g, text);
	if (g->shape == GDB_FRAME_WHOLE) {
		end_frame(g);
		return;
	}
	buf_clear(&g->wrapped);
	buf_add_slice(&g->wrapped, text);
	g->line_number = g->backtraces->reader->lines.number;
	g->quote_count = g->backtraces->reader->lines.quote_count;
	g->line_count = 1;
}

static bool begins_something(struct slice line)
{
	uint64_t number;

	return take_frame_number(&line, &number) || slice_starts_with(line, "Thread ") ||
	       slice_starts_with(line, "TS ") || slice_starts_with(line, STOPPED_LINE) ||
	       slice_starts_with(line, PROCESS_LINE) || slice_starts_with(line, "(gdb)") ||
	       slice_starts_with(line, "(rr)") || slice_starts_with(line, "```");
}

/* gdb wraps before the arguments, between them and before the location; mail at any blank. */
static bool continues_frame(const struct gdb_reader *g, struct slice line)
{
	struct slice text = buf_slice(&g->wrapped);

	if (!line.len || line.ptr[0] == '#' || g->line_count == MAX_WRAPPED_LINES ||
	    text.len > MAX_LINE_LEN)
		return false;
	if (g->shape == GDB_FRAME_OPEN_ARGUMENTS || slice_ends_with(text, " at") ||
	    slice_ends_with(text, " from"))
		return !begins_something(line);
	if (g->shape == GDB_FRAME_NO_ARGUMENTS)
		return !begins_something(line) &&
		       (line.ptr[0] == '(' || !text.len || slice_starts_with(text, "0x") ||
			has_char(text, '<') || find_text(line, " ("));
	if (slice_is(line, "at") || slice_is(line, "from"))
		return true;
	/* `bt full` may list a variable called "at" or "from". */
	return (slice_take(&line, "at ") || slice_take(&line, "from ")) &&
	       !slice_starts_with(line, "=");
}

bool gdb_read_wrapped_line(struct gdb_reader *g, struct slice line)
{
	bool in_template =
		g->shape == GDB_FRAME_NO_ARGUMENTS && !begins_something(line) &&
		g->line_count < MAX_WRAPPED_LINES &&
		restore_brackets(&g->backtraces->reader->lines, g->quote_count, &g->wrapped);

	if (!in_template && !continues_frame(g, line)) {
		end_frame(g);
		return false;
	}
	if (in_template ? is_letter(first_char(line)) || first_char(line) == '(' : g->wrapped.len)
		buf_add_char(&g->wrapped, ' ');
	buf_add_slice(&g->wrapped, line);
	g->line_count++;
	split_frame(g, buf_slice(&g->wrapped));
	if (g->shape == GDB_FRAME_WHOLE)
		end_frame(g);
	return true;
}

static thread_id thread_of(struct gdb_reader *g, const struct gdb_thread_header *header)
{
	struct backtraces *b = g->backtraces;
	struct thread thread = b->process;

	if (header->pid)
		thread.pid = header->pid;
	thread.tid = header->tid;
	thread.goroutine = gdb_parse_goroutine(header->fields);
	thread.name = gdb_add_string(b->profile, header->name, g->ours);
	return profile_add_thread(b->profile, &thread);
}

static void read_thread_header(struct gdb_reader *g, const struct gdb_thread_header *header)
{
	struct backtraces *b = g->backtraces;

	backtrace_begin(b, thread_of(g, header), DIALECT_ANY);
	b->current.has_header = true;
	gdb_parse_sample_fields(b->profile, header->fields, &b->current.sample);
}

static void set_end(struct gdb_reader *g, enum stack_end end, struct slice reason)
{
	backtrace_set_end(g->backtraces, end,
			  gdb_add_string(g->backtraces->profile, reason, g->ours));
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
	bool is_empty = !stack_builder_depth(g->backtraces->builder);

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
	struct backtraces *b = g->backtraces;

	backtrace_end(b);
	backtraces_release(b);
	backtraces_resume(b);
	stack_builder_forget_modules(b->builder);
	g->ours = ours;
	b->process = (struct thread){ 0 };
	b->current_thread = 0;
}

static void read_process_line(struct gdb_reader *g, struct slice line)
{
	struct backtraces *b = g->backtraces;
	struct origin origin = { .unit = UNIT_SAMPLES };

	begin_process(g, true);
	gdb_parse_process_line(b->profile, line, &b->process, &origin);
	reader_set_origin(b->reader, &origin);
}

static void read_module_line(struct backtraces *b, struct slice line)
{
	struct module module = { 0 };

	backtrace_end(b);
	gdb_parse_module_line(b->profile, line, &module);
	stack_builder_add_module(b->builder, &module);
}

static void end_snapshot(struct gdb_reader *g, int64_t time_ns)
{
	struct reader *r = g->backtraces->reader;

	begin_process(g, false);
	reader_end_snapshot(r, time_ns);
	reader_set_origin(r, &(struct origin){ .unit = UNIT_SAMPLES });
}

static bool starts_with_any(struct slice line, const char *const *starts)
{
	while (*starts && !slice_starts_with(line, *starts))
		starts++;
	return *starts != NULL;
}

static bool is_prompt(struct slice line)
{
	static const char *const prompts[] = {
		"(gdb)", "(rr)", "pwndbg>", "gef>", "gef\u27a4", NULL
	};

	return starts_with_any(line, prompts);
}

static bool says_that_program_ran(struct slice line)
{
	static const char *const starts[] = {
		"[Inferior ", "[New ",	     "Continuing",	   "Attaching to ",
		"Program ",   "Breakpoint ", "Starting program",   "Run till exit",
		"Detaching ", "GNU gdb ",    "Core was generated", NULL
	};

	return starts_with_any(line, starts) ||
	       (slice_starts_with(line, "Thread ") &&
		(find_text(line, " received signal ") || find_text(line, " hit ")));
}

/* "629\tstep(n);", or "629\tin latch.c" */
static bool is_source_line(struct slice line)
{
	slice_take(&line, "warning: ");
	return take_digits(&line) && (first_char(line) == '\t' || slice_starts_with(line, "    "));
}

static bool lists_locals(struct slice line)
{
	if (slice_is(line, "No locals.") || slice_starts_with(line, "No symbol table info"))
		return true;
	return first_char(slice_take_word(&line)) != '$' && slice_starts_with(line, " = ");
}

bool gdb_read_line(struct gdb_reader *g, struct slice line)
{
	struct backtraces *b = g->backtraces;
	struct gdb_thread_header header;
	int64_t time_ns;

	if (gdb_parse_thread_header(line, &header)) {
		read_thread_header(g, &header);
	} else if (parse_ts_line(line, &time_ns)) {
		end_snapshot(g, time_ns);
	} else if (slice_starts_with(line, PROCESS_LINE)) {
		read_process_line(g, line);
	} else if (g->ours && slice_starts_with(line, MODULE_LINE)) {
		read_module_line(b, line);
	} else if (gdb_parse_current_thread(line, &header)) {
		backtrace_end(b);
		b->current_thread = thread_of(g, &header);
	} else if (says_that_program_ran(line)) {
		backtrace_end(b);
		backtraces_resume(b);
	} else if (is_prompt(line)) {
		backtrace_end(b);
		b->has_prompts = true;
	} else if (b->current.dialect == DIALECT_GDB && !b->current.has_locals &&
		   is_source_line(line)) {
		backtrace_take_back_frame(b);
	} else if (b->current.dialect == DIALECT_GDB && lists_locals(line)) {
		b->current.has_locals = true;
	} else {
		return read_stack_end(g, line);
	}
	return true;
}

bool gdb_recognizes(struct slice line)
{
	struct gdb_thread_header header;
	struct gdb_frame_text parts;
	uint64_t number;

	return slice_starts_with(line, PROCESS_LINE) || gdb_parse_thread_header(line, &header) ||
	       (take_frame_number(&line, &number) &&
		gdb_frame_split(line, &parts) != GDB_FRAME_NO_ARGUMENTS);
}
