#include "samples/label.h"

#include <inttypes.h>

static const char *const style_names[] = {
	[FRAMES_LINE] = "line",
	[FRAMES_FUNCTION] = "function",
	[FRAMES_FULL] = "full",
	[FRAMES_CLASSIC] = "classic",
};

/* A frame with its strings looked up. */
struct parts {
	const struct frame *frame;
	struct slice name, signature;
	struct slice file; /* empty unless the line is known too */
	struct slice module;
	bool in_executable;
};

bool frame_style_from_name(const char *name, enum frame_style *style)
{
	int index = slice_index_in(slice_of(name), style_names, ARRAY_LEN(style_names));

	if (index >= 0)
		*style = index;
	return index >= 0;
}

void labeler_deinit(struct labeler *l)
{
	VEC_FREE(&l->by_frame);
	VEC_FREE(&l->labels);
	buf_deinit(&l->text);
}

/* Dumps come from Windows too. */
static struct slice file_name(struct slice path)
{
	struct slice name = slice_basename(path);
	const char *backslash = memrchr(name.ptr, '\\', name.len);

	return backslash ? slice_between(backslash + 1, slice_end(name)) : name;
}

static void add_place(struct buf *text, struct slice path, uint32_t line, uint32_t column)
{
	if (!path.len)
		return;
	buf_add_char(text, '(');
	buf_add_slice(text, path);
	if (line)
		buf_format(text, ":%" PRIu32, line);
	if (column)
		buf_format(text, ":%" PRIu32, column);
	buf_add_char(text, ')');
}

static void add_unnamed(struct buf *text, const struct parts *parts)
{
	buf_add_text(text, "??");
	if (!parts->module.len)
		return;
	buf_add_char(text, '(');
	buf_add_slice(text, file_name(parts->module));
	if (parts->frame->function_start)
		buf_format(text, "+0x%" PRIx64, parts->frame->function_start);
	buf_add_char(text, ')');
}

static void add_line_label(struct buf *text, const struct parts *parts)
{
	buf_add_slice(text, parts->name);
	if (!parts->name.len)
		add_unnamed(text, parts);
	else if (parts->file.len)
		add_place(text, file_name(parts->file), parts->frame->line, 0);
	else if (!parts->in_executable)
		add_place(text, file_name(parts->module), 0, 0);
}

static void add_function_label(struct buf *text, const struct parts *parts)
{
	if (parts->name.len)
		buf_add_slice(text, parts->name);
	else if (!parts->module.len)
		buf_add_text(text, "??");
	else if (slice_starts_with(parts->module, "[")) /* [vdso] */
		buf_add_slice(text, parts->module);
	else
		buf_format(text, "[%.*s]", SLICE_ARGS(file_name(parts->module)));
}

static void add_full_label(struct buf *text, const struct parts *parts)
{
	buf_add_slice(text, parts->signature);
	if (!parts->signature.len)
		add_unnamed(text, parts);
	else if (parts->file.len)
		add_place(text, parts->file, parts->frame->line, parts->frame->column);
	else
		add_place(text, parts->module, 0, 0);
}

static void add_classic_name(struct buf *text, struct slice name)
{
	const char *call;

	while ((call = memmem(name.ptr, name.len, "operator()", strlen("operator()")))) {
		buf_add_slice(text, slice_between(name.ptr, call + strlen("operator")));
		name = slice_between(call + strlen("operator()"), slice_end(name));
	}
	buf_add_slice(text, name);
}

/* pt-pmp sees what gdb prints, and gdb names no module for the executable. */
static void add_classic_label(struct buf *text, const struct parts *parts)
{
	bool in_library = !parts->in_executable && slice_starts_with(parts->module, "/");
	struct slice library = in_library ? file_name(parts->module) : slice_of("");

	if (!parts->name.len) {
		struct slice rest = library;

		buf_add_slice(text, slice_take_until(&rest, '.'));
		buf_add_text(text, in_library ? "::??" : "??");
		add_place(text, library, 0, 0);
		return;
	}
	add_classic_name(text, parts->name);
	if (parts->frame->flags & FRAME_VERSIONED)
		return;
	if (!parts->file.len)
		add_place(text, library, 0, 0);
	else if (slice_starts_with(parts->file, "/"))
		add_place(text, file_name(parts->file), parts->frame->line, 0);
}

static string_id make_label(struct labeler *l, const struct frame *frame)
{
	static void (*const add_label[])(struct buf *, const struct parts *) = {
		[FRAMES_LINE] = add_line_label,
		[FRAMES_FUNCTION] = add_function_label,
		[FRAMES_FULL] = add_full_label,
		[FRAMES_CLASSIC] = add_classic_label,
	};
	struct profile *p = l->profile;
	const struct module *module = profile_module(p, frame->module);
	struct parts parts = {
		.frame = frame,
		.name = profile_string(p, frame->name),
		.signature = profile_string(p, frame->signature ? frame->signature : frame->name),
		.file = profile_string(p, frame->line ? frame->file : 0),
		.module = profile_string(p, module->path),
		.in_executable = module->flags & MODULE_EXECUTABLE,
	};

	if (frame->name && (frame->flags & (FRAME_SIGNAL | FRAME_SYNTHETIC)))
		return frame->name;
	buf_clear(&l->text);
	add_label[l->style](&l->text, &parts);
	return profile_add_string(p, buf_slice(&l->text));
}

string_id frame_label(struct labeler *l, frame_id frame)
{
	string_id *label = VEC_SLOT(&l->by_frame, frame);

	if (!*label)
		*label = make_label(l, profile_frame(l->profile, frame));
	return *label;
}

string_id stack_end_label(struct labeler *l, const struct stack *stack)
{
	if (stack->end == STACK_COMPLETE)
		return 0;
	if (stack->end != STACK_UNREAD)
		return profile_add_text(l->profile, TRUNCATED_LABEL);
	buf_clear(&l->text);
	buf_format(&l->text, NO_STACK_PREFIX "%s]", profile_text(l->profile, stack->reason));
	return profile_add_string(l->profile, buf_slice(&l->text));
}

struct labels stack_labels(struct labeler *l, stack_id stack)
{
	struct stack s = profile_stack(l->profile, stack);
	string_id mark = stack_end_label(l, &s);
	bool has_group =
		s.depth && (profile_frame(l->profile, s.frames[s.depth - 1])->flags & FRAME_GROUP);
	size_t len = 0;

	VEC_RESERVE(&l->labels, (size_t)s.depth + 1);
	for (; len < s.depth - has_group; len++)
		l->labels.items[len] = frame_label(l, s.frames[len]);
	if (mark)
		l->labels.items[len++] = mark;
	if (has_group)
		l->labels.items[len++] = frame_label(l, s.frames[s.depth - 1]);
	return (struct labels){ l->labels.items, len };
}
