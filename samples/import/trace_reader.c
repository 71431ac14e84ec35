/* The one reader of all the backtraces that trace_forms.c describes. */
#include <assert.h>

#include "base/scan.h"
#include "samples/import/dialects.h"
#include "samples/import/line_pattern.h"

/* Other threads and programs write to a log meanwhile, and a panic's message precedes its frames.
 */
#define MAX_LINES_BETWEEN 16
#define MAX_LISTED_THREADS 65536
#define MAX_FORMS_FOR_BYTE 31

void trace_reader_deinit(struct trace_reader *t)
{
	VEC_FREE(&t->threads);
	dumped_locks_deinit(&t->locks);
}

static const struct line_form *find_form(const struct trace_tool *tool, struct slice line,
					 struct line_fields *fields)
{
	for (const struct line_form *form = tool->forms; form->pattern; form++)
		if (line_matches(form->pattern, line, fields))
			return form;
	return NULL;
}

struct sure_form {
	const struct trace_tool *tool;
	const struct line_form *form;
};

/* Most lines are of no tool, and their first byte rules out nearly every form. NULL ends them. */
static const struct sure_form *sure_forms_for(uint8_t first)
{
	static struct sure_form forms[UINT8_MAX + 1][MAX_FORMS_FOR_BYTE + 1];
	static bool is_listed[UINT8_MAX + 1];
	size_t count = 0;

	for (const struct trace_tool *tool = trace_tools; !is_listed[first] && tool->forms; tool++)
		for (const struct line_form *form = tool->forms; form->pattern; form++)
			if (form->is_sure && line_may_begin(form->pattern, (char)first)) {
				assert(count < MAX_FORMS_FOR_BYTE);
				forms[first][count++] =
					(struct sure_form){ .tool = tool, .form = form };
			}
	is_listed[first] = true;
	return forms[first];
}

static const struct line_form *find_sure_form(struct slice line, const struct trace_tool **tool,
					      struct line_fields *fields)
{
	for (const struct sure_form *each = sure_forms_for(first_char(line)); each->form; each++)
		if (line_matches(each->form->pattern, line, fields)) {
			*tool = each->tool;
			return each->form;
		}
	return NULL;
}

bool trace_recognizes(struct slice line)
{
	const struct trace_tool *tool;
	struct line_fields fields;
	const struct line_form *form = find_sure_form(line, &tool, &fields);

	/* Prose may have a line like "1: foo()". */
	return form && (form->role != ROLE_FRAME || fields.addr || fields.module.len ||
			fields.source.line || first_char(line) == '[');
}

static bool is_reading(const struct trace_reader *t)
{
	return t->backtraces->current.open && t->backtraces->current.dialect == DIALECT_TRACE;
}

/* The threads of a list all have the stack that was read for the first. */
void trace_reader_end(struct trace_reader *t)
{
	struct backtraces *b = t->backtraces;

	if (!is_reading(t))
		return;

	struct sample sample = b->current.sample;

	sample.stack = stack_builder_finish(b->builder, b->current.end, 0);
	b->current = (struct backtrace){ 0 };
	for (size_t i = 0; i < MAX(t->threads.len, 1); i++) {
		sample.thread = t->threads.len ? t->threads.items[i] : 0;
		reader_add_sample(b->reader, &sample);
	}
	t->threads.len = 0;
	t->weight = 0;
}

static void add_thread(struct trace_reader *t, uint64_t tid, struct slice name)
{
	struct profile *p = t->backtraces->profile;
	/* A longer number is a pthread_t. */
	struct thread thread = { .tid = tid <= INT32_MAX ? (int32_t)tid : 0,
				 .name = profile_add_string(p, name) };

	t->tid = thread.tid;
	if (t->threads.len < MAX_LISTED_THREADS)
		VEC_PUSH(&t->threads, profile_add_thread(p, &thread));
}

static void read_heading(struct trace_reader *t, enum line_role role, struct line_fields *fields)
{
	trace_reader_end(t);
	backtrace_end(t->backtraces);
	if (role != ROLE_BEGIN)
		t->threads.len = 0;
	if (role == ROLE_THREAD) {
		add_thread(t, fields->tid, fields->name);
		t->weight = MIN(fields->count, MAX_WEIGHT - 1);
	}
	while (role == ROLE_THREAD_LIST && fields->name.len) {
		struct slice entry = slice_trim(slice_take_until(&fields->name, ','));
		int32_t tid = take_id(&entry);

		if (tid && slice_take(&entry, "-"))
			add_thread(t, tid, entry);
	}
	if (role == ROLE_NEW_DUMP) {
		dumped_locks_emit(&t->locks, t->backtraces->reader);
		reader_end_snapshot(t->backtraces->reader, 0);
	}
}

/* In files that were joined with nothing between them, the way into the kernel ends a stack. */
static bool follows_outermost_frame(struct trace_reader *t, struct slice function)
{
	bool follows = t->was_outermost && !slice_starts_with(function, "ret_from_fork");

	t->was_outermost = slice_starts_with(function, "entry_SYSCALL") ||
			   slice_starts_with(function, "ret_from_fork") ||
			   slice_is(function, "el0t_64_sync");
	return follows;
}

static void set_source(struct profile *p, struct frame *frame, struct source_text source)
{
	const char *version = memchr(source.file.ptr, '@', source.file.len);

	/* Java's "java.base@17/Thread.java" */
	if (version && slice_ends_with(source.file, ".java"))
		source.file = slice_basename(source.file);
	frame_set_source(p, frame, &source);
}

static draft_id draft_of(struct trace_reader *t, const struct line_form *form, struct slice line,
			 const struct line_fields *fields)
{
	struct backtraces *b = t->backtraces;
	draft_id draft = stack_builder_recall(b->builder, line);
	struct frame frame = { .addr = fields->addr,
			       .flags = (t->tool->flags & TOOL_IS_KERNEL ? FRAME_KERNEL : 0) |
					(form->role == ROLE_INLINED_FRAME ? FRAME_INLINED : 0) };

	if (draft != NOT_INTERNED)
		return draft;
	/* Python's "<module>" is no list of a template's arguments. */
	if (first_char(fields->function) == '<' && last_char(fields->function) == '>' &&
	    !has_char(fields->function, ':') && !is_unknown_name(fields->function))
		frame.name = profile_add_string(b->profile, fields->function);
	else
		frame_set_symbol(b->profile, &frame, fields->function);
	frame_set_module(b->profile, &frame, fields->module);
	set_source(b->profile, &frame, fields->source);
	draft = stack_builder_draft(b->builder, &frame);
	stack_builder_remember(b->builder, line, draft);
	return draft;
}

static void read_frame(struct trace_reader *t, const struct line_form *form, struct slice line,
		       const struct line_fields *fields)
{
	struct backtraces *b = t->backtraces;
	bool is_numbered = t->tool->flags & TOOL_NUMBERS_FRAMES;
	bool restarts = is_numbered ? fields->number < t->next_number
				    : t->tool->flags & TOOL_IS_KERNEL &&
					      follows_outermost_frame(t, fields->function);

	if (restarts)
		trace_reader_end(t);
	if (!is_reading(t)) {
		backtrace_begin(b, 0, DIALECT_TRACE);
		b->current.sample.weight = MAX(t->weight, 1);
	} else if (is_numbered && fields->number > t->next_number && !b->reader->gap_count++) {
		b->reader->first_gap_number = b->reader->lines.number;
	}
	t->next_number = fields->number + (form->role == ROLE_FRAME);
	/* Frames that follow a gap would seem to call the one before it. */
	if (b->current.end == STACK_COMPLETE)
		stack_builder_push(b->builder, draft_of(t, form, line, fields));
}

static void read_source(struct trace_reader *t, const struct line_fields *fields)
{
	struct backtraces *b = t->backtraces;

	if (!is_reading(t) || b->current.end != STACK_COMPLETE)
		return;

	struct frame frame = stack_builder_pop(b->builder);

	if (!frame.line)
		set_source(b->profile, &frame, fields->source);
	stack_builder_push(b->builder, stack_builder_draft(b->builder, &frame));
}

static void read_form(struct trace_reader *t, const struct line_form *form, struct slice line,
		      struct line_fields *fields)
{
	struct profile *p = t->backtraces->profile;

	switch (form->role) {
	case ROLE_THREAD:
	case ROLE_THREAD_LIST:
	case ROLE_BEGIN:
	case ROLE_NEW_DUMP:
		read_heading(t, form->role, fields);
		break;
	case ROLE_FRAME:
	case ROLE_INLINED_FRAME:
		read_frame(t, form, line, fields);
		break;
	case ROLE_SOURCE:
		read_source(t, fields);
		break;
	case ROLE_TRUNCATED:
		backtrace_set_end(t->backtraces, STACK_TRUNCATED, 0);
		break;
	case ROLE_END:
		trace_reader_end(t);
		t->tool = NULL;
		t->threads.len = 0;
		break;
	case ROLE_AWAITS_LOCK:
		dumped_locks_add_wait(
			&t->locks,
			&(struct dumped_wait){ .tid = t->tid,
					       .lock = fields->addr,
					       .type = profile_add_string(p, fields->name),
					       .is_monitor = !find_text(line, "parking") });
		break;
	case ROLE_HOLDS_LOCK:
		dumped_locks_add_hold(&t->locks, t->tid, fields->addr);
		break;
	case ROLE_GAVE_UP_LOCK:
		dumped_locks_deny_hold(&t->locks, t->tid, fields->addr);
		break;
	case ROLE_IGNORED:
		break;
	}
}

/* Numbers show where a backtrace goes on; without them, only neighbouring lines belong together. */
static bool is_within_reach(const struct trace_reader *t)
{
	uint64_t distance = lines_position(&t->backtraces->reader->lines) - t->last_line;
	bool is_patient =
		!is_reading(t) || t->tool->flags & (TOOL_ALLOWS_GAPS | TOOL_NUMBERS_FRAMES);

	return distance <= (is_patient ? MAX_LINES_BETWEEN : 1);
}

/* After a gap, a line of prose like "2: thanks" is a frame only if its number is the next. */
static bool fits(const struct trace_reader *t, const struct line_form *form,
		 const struct line_fields *fields)
{
	if (form->is_sure || form->role != ROLE_FRAME || !(t->tool->flags & TOOL_NUMBERS_FRAMES))
		return true;
	return lines_position(&t->backtraces->reader->lines) == t->last_line + 1 ||
	       (fields->number == (is_reading(t) ? t->next_number : 0) && fields->addr);
}

bool trace_read_line(struct trace_reader *t, struct slice line)
{
	const struct trace_tool *tool = t->tool;
	const struct line_form *form = NULL;
	struct line_fields fields;

	if (tool && !is_within_reach(t)) {
		trace_reader_end(t);
		t->tool = tool = NULL;
		t->threads.len = 0;
	}
	if (tool && (form = find_form(tool, line, &fields)) && !fits(t, form, &fields))
		form = NULL;
	if (!form && !(form = find_sure_form(line, &tool, &fields)))
		return false;
	if (!t->tool || tool != t->tool) {
		trace_reader_end(t);
		t->threads.len = t->weight = 0;
	}
	t->tool = tool;
	t->last_line = lines_position(&t->backtraces->reader->lines);
	read_form(t, form, line, &fields);
	return true;
}
