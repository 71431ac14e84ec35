#include "samples/import/gdb_frame.h"

#include <ctype.h>

#include "base/scan.h"
#include "samples/import/frame_text.h"
#include "samples/import/stack_builder.h"
#include "samples/names.h"
#include "samples/text_fields.h"

/* Such as this, __args#0, ~r0 or x@entry. */
static bool is_argument_name_char(char c)
{
	return isalnum((uint8_t)c) || c == '_' || c == '#' || c == '@' || c == '$' || c == '.' ||
	       c == '~' || (uint8_t)c >= 0x80;
}

/* A name can hold blanks, parentheses and '=', but never " (WORD=". Returns the parenthesis. */
static const char *find_named_arguments(struct slice text)
{
	const char *end = slice_end(text);

	for (const char *at = text.ptr; (at = memchr(at, '=', end - at)); at++) {
		const char *word = at;

		while (word > text.ptr && is_argument_name_char(word[-1]))
			word--;
		/* A wrapped line was joined with a blank. */
		if (word > text.ptr && word[-1] == ' ')
			word--;
		if (word > text.ptr && word[-1] == '(' && (word - 1 == text.ptr || word[-2] == ' '))
			return word - 1;
	}
	return NULL;
}

static bool is_location(struct slice text)
{
	return slice_starts_with(text, " at ") || slice_starts_with(text, " from ");
}

/* Finds "()", the "(...)" of hidden arguments, or a parenthesis that ends the line. */
static const char *find_empty_arguments(struct slice text)
{
	const char *end = slice_end(text);

	for (const char *at = text.ptr; (at = memchr(at, '(', end - at)); at++) {
		struct slice rest = slice_between(at + 1, end);

		if (at > text.ptr && at[-1] != ' ')
			continue;
		if (!rest.len || ((slice_take(&rest, ")") || slice_take(&rest, "...)")) &&
				  (!rest.len || is_location(rest))))
			return at;
	}
	return NULL;
}

/* The colon of a final ":LINE", or NULL. */
static const char *find_line_number(struct slice text)
{
	const char *digits = slice_end(text);

	while (digits > text.ptr && is_digit(digits[-1]))
		digits--;
	return digits < slice_end(text) && digits > text.ptr && digits[-1] == ':' ? digits - 1
										  : NULL;
}

/* The parenthesis that closes the one that `text` begins with, or NULL. */
static const char *find_arguments_end(struct slice text)
{
	const char *end = slice_end(text);

	/* Most frames end in ") at FILE:LINE", and then their arguments need no reading. */
	if (find_line_number(text)) {
		const char *last = memrchr(text.ptr, ')', text.len);

		if (last && slice_starts_with(slice_between(last + 1, end), " at "))
			return last;
	}
	return find_closing_parenthesis(text);
}

static bool is_special_frame(struct slice text)
{
	return slice_is(text, SIGNAL_FRAME_NAME) || slice_is(text, "<function called from gdb>") ||
	       slice_is(text, "<cross-architecture call>");
}

/* pt-pmp's pteu prints no arguments: "0xADDR in NAME at FILE:LINE", or "from MODULE". */
static bool split_without_arguments(struct slice text, struct gdb_frame_text *parts)
{
	const char *location = find_last_text(text, " from ");

	if (!location && (find_line_number(text) || last_char(text) == '?'))
		location = find_last_text(text, " at ");
	if (!location || !slice_starts_with(text, "0x"))
		return false;
	parts->head = slice_between(text.ptr, location + 1);
	parts->location = slice_between(location, slice_end(text));
	return true;
}

enum gdb_frame_shape gdb_frame_split(struct slice text, struct gdb_frame_text *parts)
{
	const char *end = slice_end(text);
	const char *open = find_named_arguments(text);

	*parts = (struct gdb_frame_text){ text, slice_of(""), slice_of("") };
	if (!open)
		open = find_empty_arguments(text);
	if (!open)
		return is_special_frame(text) || split_without_arguments(text, parts)
			       ? GDB_FRAME_WHOLE
			       : GDB_FRAME_NO_ARGUMENTS;
	parts->head = slice_between(text.ptr, open);

	const char *close = find_arguments_end(slice_between(open, end));

	if (!close)
		return GDB_FRAME_OPEN_ARGUMENTS;
	parts->arguments = slice_between(open + 1, close);
	if (!is_location(slice_between(close + 1, end)))
		return GDB_FRAME_NO_LOCATION;
	parts->location = slice_between(close + 1, end);
	return GDB_FRAME_WHOLE;
}

string_id gdb_add_string(struct profile *p, struct slice text, bool ours)
{
	if (!ours || !memchr(text.ptr, '\\', text.len))
		return profile_add_string(p, text);

	CLEANUP(buf_deinit) struct buf plain = { 0 };

	return profile_add_string(p, text_unescape(&plain, text));
}

static void parse_head(struct profile *p, struct slice head, bool ours, struct frame *frame)
{
	struct slice rest = head;
	uint64_t addr;

	if (slice_starts_with(rest, "0x") && slice_take_hex(&rest, &addr) &&
	    slice_take(&rest, " in ")) {
		frame->addr = addr;
		head = rest;
	} else {
		frame->flags |= DRAFT_SHARES_ADDRESS;
	}
	head = slice_trim(head);
	if (slice_is(head, "??") || (!ours && slice_is(head, "???")))
		return;
	if (ours)
		frame->name = gdb_add_string(p, head, ours);
	else
		frame_set_function(p, frame, head);
}

/* People write remarks after a frame: "at a.c:1  <-- here". */
static struct slice without_remark(struct slice text)
{
	for (struct slice rest = text; take_through(&rest, ":");)
		if (take_digits(&rest) && (is_blank(first_char(rest)) || !first_char(rest)))
			return slice_between(text.ptr, rest.ptr);
	return text;
}

static void parse_location(struct profile *p, struct slice text, bool ours, struct frame *frame)
{
	struct slice module = slice_of("");
	struct source_text source;

	if (slice_take(&text, " at ")) {
		const char *from = find_text(text, " from ");

		if (from && find_line_number(slice_between(text.ptr, from)))
			module = cut_at(&text, from, " from ");
		else if (!find_line_number(text))
			text = without_remark(text);
		if (!find_line_number(text) && !find_text(text, ".so")) /* it was cut short */
			return;
	} else if (slice_take(&text, " from ") && ours) {
		module = text;
		text.len = 0;
	}
	/* With frame filters "at" names libraries too, and quickstack's "from" names sources. */
	if (parse_source(text, &source)) {
		if (ours && source.column) /* the path ends in a number */
			source = (struct source_text){
				slice_between(text.ptr, find_line_number(text)), source.column
			};
		frame->file = gdb_add_string(p, source.file, ours);
		frame->line = source.line;
		frame->column = source.column;
	} else if (text.len && !slice_starts_with(text, "??")) {
		module = without_remark_on_library(text);
	}
	if (module.len)
		frame->module = profile_add_module(
			p, &(struct module){ .path = gdb_add_string(p, module, ours) });
}

static void parse_fields(struct profile *p, struct slice text, struct frame *frame)
{
	struct text_field field;

	while (text_take_field(&text, &field)) {
		uint64_t number = text_field_number(&field);

		if (slice_is(field.key, "signature"))
			frame->signature = gdb_add_string(p, field.value, true);
		else if (slice_is(field.key, "start"))
			frame->function_start = number;
		else if (slice_is(field.key, "column"))
			frame->column = number;
		else if (slice_is(field.key, "versioned") && number)
			frame->flags |= FRAME_VERSIONED;
		else if (slice_is(field.key, "kernel") && number)
			frame->flags |= FRAME_KERNEL;
		else if (slice_is(field.key, "synthetic") && number)
			frame->flags |= FRAME_SYNTHETIC;
		else if (slice_is(field.key, "interpreted") && number)
			frame->flags |= FRAME_INTERPRETED;
		else if (slice_is(field.key, "interpreter") && number)
			frame->flags |= FRAME_OF_INTERPRETER;
	}
}

struct frame gdb_frame_parse(struct profile *p, const struct gdb_frame_text *parts, bool ours)
{
	struct frame frame = { 0 };

	if (is_special_frame(parts->head)) {
		frame.name = profile_add_string(p, parts->head);
		frame.flags =
			slice_is(parts->head, SIGNAL_FRAME_NAME) ? FRAME_SIGNAL : FRAME_SYNTHETIC;
		return frame;
	}
	parse_head(p, parts->head, ours, &frame);
	parse_location(p, parts->location, ours, &frame);
	if (ours)
		parse_fields(p, parts->arguments, &frame);
	return frame;
}
