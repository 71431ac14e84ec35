#include "samples/import/frame_text.h"

#include <ctype.h>

#include "base/scan.h"
#include "samples/names.h"

#define KERNEL_START UINT64_C(0xffff000000000000)
#define DELETED " (deleted)"

static bool drop_position(struct slice *text, uint32_t *position)
{
	struct slice rest = *text;
	uint64_t number;

	if (!drop_decimal(&rest, &number) || !drop_suffix(&rest, ":") || !rest.len)
		return false;
	*position = number <= UINT32_MAX ? number : 0;
	*text = rest;
	return true;
}

bool parse_source(struct slice text, struct source_text *source)
{
	uint32_t last, before;

	if (!drop_position(&text, &last))
		return false;
	if (drop_position(&text, &before))
		*source = (struct source_text){ text, before, last };
	else
		*source = (struct source_text){ text, last };
	return true;
}

void frame_set_source(struct profile *p, struct frame *frame, const struct source_text *source)
{
	if (!source->line || slice_is(source->file, "??"))
		return;
	frame->file = profile_add_string(p, source->file);
	frame->line = source->line;
	frame->column = source->column;
}

bool drop_offset(struct slice *symbol)
{
	struct slice rest = *symbol;
	bool is_decimal = true;

	for (; rest.len && isxdigit((uint8_t)last_char(rest)); rest.len--)
		is_decimal &= is_digit(last_char(rest));
	if (rest.len == symbol->len || (!drop_suffix(&rest, "0x") && !is_decimal) ||
	    (!drop_suffix(&rest, " + ") && !drop_suffix(&rest, "+")))
		return false;
	*symbol = rest;
	return true;
}

struct slice drop_module(struct slice *text)
{
	struct slice rest = *text;

	if (!drop_suffix(&rest, ")"))
		return slice_of("");
	drop_suffix(&rest, DELETED);

	/* A path can hold parentheses, but a signature has no "(/". */
	const char *open = find_last_text(rest, " (/");
	bool is_path = open != NULL;

	if (!open && !(open = find_last_text(rest, " (")))
		return slice_of("");

	struct slice module = cut_at(&rest, open, " (");

	if (!is_path && (has_char(module, '(') || has_char(module, ')') || has_char(module, ',')))
		return slice_of("");
	*text = rest;
	return module;
}

/* The length of the string or character literal that `text` begins with; 1 for an apostrophe. */
static size_t literal_len(struct slice text)
{
	char quote = text.ptr[0];
	bool is_escape = text.len > 1 && text.ptr[1] == '\\';
	size_t limit = quote == '"' ? text.len : MIN(text.len, is_escape ? strlen("'\\000'") : 3);

	for (size_t i = 1; i < limit; i++) {
		if (text.ptr[i] == '\\')
			i++;
		else if (text.ptr[i] == quote)
			return i + 1;
	}
	return quote == '"' ? text.len : 1;
}

const char *find_closing_parenthesis(struct slice text)
{
	const char *end = slice_end(text);
	size_t depth = 0;

	for (const char *at = text.ptr; at < end; at++) {
		if (*at == '"' || *at == '\'')
			at += literal_len(slice_between(at, end)) - 1;
		else if (*at == '(')
			depth++;
		else if (*at == ')' && --depth == 0)
			return at;
	}
	return NULL;
}

static const char *find_named_arguments(struct slice text)
{
	const char *end = slice_end(text);

	for (const char *open = text.ptr; (open = memchr(open, '(', end - open)); open++) {
		struct slice rest = slice_between(open + 1, end);

		slice_take(&rest, "(null)");
		while (isalnum((uint8_t)first_char(rest)) || first_char(rest) == '_' ||
		       first_char(rest) == '#')
			rest = after(rest, 1);
		if (first_char(rest) == '=')
			return open;
	}
	return NULL;
}

struct slice without_named_arguments(struct slice text, struct buf *storage)
{
	const char *open = find_named_arguments(text);

	if (!open)
		return text;

	const char *close = find_closing_parenthesis(slice_between(open, slice_end(text)));
	struct slice head = slice_between(text.ptr, open);
	struct slice tail = close ? slice_between(close + 1, slice_end(text)) : slice_of("");

	if (!slice_ends_with(head, "operator") && !find_text(tail, "::") && !has_char(tail, '>'))
		return head;
	buf_add_slice(storage, head);
	buf_add_text(storage, "()");
	buf_add_slice(storage, tail);
	return buf_slice(storage);
}

bool is_unknown_name(struct slice text)
{
	static const char *const words[] = { "",    "??",	 "???",	      "[unknown]",
					     "n/a", "unknown",	 "<unknown>", "[UNKNOWN]",
					     "?",   "(unknown)", "<null>",    "()" };

	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		if (slice_is(text, words[i]))
			return true;
	return false;
}

void frame_set_symbol(struct profile *p, struct frame *frame, struct slice symbol)
{
	struct slice rest = symbol;
	uint64_t addr;

	if (take_address(&rest, &addr) && !rest.len)
		frame->addr = addr;
	else if (!is_unknown_name(symbol))
		frame_set_function(p, frame, symbol);
}

struct slice without_remark_on_library(struct slice text)
{
	for (struct slice rest = text; take_through(&rest, ".so");) {
		while (slice_take(&rest, ".") && take_digits(&rest))
			continue;
		if (is_blank(first_char(rest)) && !has_char(rest, '/') &&
		    (rest.len == 1 || rest.ptr[1] != '('))
			return slice_between(text.ptr, rest.ptr);
	}
	return text;
}

void frame_set_module(struct profile *p, struct frame *frame, struct slice path)
{
	struct module module = { 0 };

	path = without_remark_on_library(path);
	drop_suffix(&path, DELETED);
	if (is_unknown_name(path))
		return;
	if (slice_starts_with(path, "[vdso")) /* elfutils adds the pid */
		path = slice_of("[vdso]");
	if (!has_char(slice_basename(path), '.') && first_char(path) != '[' &&
	    !(frame->flags & FRAME_KERNEL))
		module.flags = MODULE_EXECUTABLE;
	module.path = profile_add_string(p, path);
	frame->module = profile_add_module(p, &module);
}

void frame_set_label(struct profile *p, struct frame *frame, struct slice label)
{
	bool is_function =
		!has_char(label, ' ') || find_text(label, "::") || last_char(label) == ')';

	if (is_function)
		frame_set_symbol(p, frame, label);
	else
		frame->name = profile_add_string(p, label);
}

bool parse_profiler_frame(struct profile *p, struct slice text, struct frame *frame)
{
	struct slice module = drop_module(&text);
	struct slice symbol = text;
	uint64_t addr;

	if (slice_take_hex(&symbol, &addr) && take_blanks(&symbol))
		frame->addr = addr;
	else
		symbol = text;
	drop_offset(&symbol);
	drop_offset(&module);
	if (slice_ends_with(module, ".map")) /* a JIT's */
		frame_set_label(p, frame, symbol);
	else
		frame_set_symbol(p, frame, symbol);
	if (frame->addr >= KERNEL_START || slice_starts_with(module, "[kernel") ||
	    slice_starts_with(slice_basename(module), "vmlinux"))
		frame->flags |= FRAME_KERNEL;
	if (slice_is(module, "inlined"))
		frame->flags |= FRAME_INLINED;
	else
		frame_set_module(p, frame, module);
	return true;
}
