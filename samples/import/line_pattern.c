#include "samples/import/line_pattern.h"

#include "base/scan.h"

#define MAX_TRIES 64

struct matching {
	struct line_fields *fields;
	int tries_left;
};

static bool match_rest(struct matching *m, const char *pattern, struct slice text);

static bool take_number_field(struct line_fields *fields, char kind, struct slice *text)
{
	uint64_t number;

	switch (kind) {
	case 'n':
		return slice_take_decimal(text, &fields->number);
	case 'a':
		return take_address(text, &fields->addr);
	case 't':
		return take_address(text, &fields->tid) || slice_take_decimal(text, &fields->tid);
	case 'c':
		return slice_take_decimal(text, &fields->count);
	case 'l':
		if (!slice_take_decimal(text, &number) || number > UINT32_MAX)
			return false;
		fields->source.line = number;
		return true;
	default:
		return slice_take_hex(text, &number);
	}
}

static bool set_text_field(struct line_fields *fields, char kind, struct slice text)
{
	switch (kind) {
	case 'f':
	case 'w':
		fields->function = text;
		/* These would be the words of another tool's frame. */
		return text.len && !slice_ends_with(text, " at") &&
		       !slice_ends_with(text, " from") && !find_text(text, ") at ") &&
		       !find_text(text, ") from ");
	case 'm':
		fields->module = text;
		return text.len && !find_text(text, ": ") && !find_text(text, "] ");
	case 'F':
		fields->source.file = text;
		return text.len;
	case 's':
	case 'S':
		return parse_source(text, &fields->source);
	case 'N':
		fields->name = text;
		return true;
	default:
		return true;
	}
}

/* Whether the text before `len` may be a field that the pattern's next character follows. */
static bool may_end_at(struct slice text, size_t len, char next)
{
	if (len == text.len)
		return !next || next == '%';
	if (next == ' ')
		return is_blank(text.ptr[len]) && (!len || !is_blank(text.ptr[len - 1]));
	return text.ptr[len] == next;
}

static bool match_text_field(struct matching *m, char kind, const char *pattern, struct slice text)
{
	size_t most = text.len;

	if (kind == 'w' || kind == 's')
		for (most = 0; most < text.len && !is_blank(text.ptr[most]);)
			most++;
	for (size_t i = *pattern || kind != '*' ? 0 : most; i <= most && m->tries_left > 0; i++) {
		size_t len = kind == '*' ? i : most - i;

		if (!may_end_at(text, len, *pattern))
			continue;
		if (match_rest(m, pattern, after(text, len)) &&
		    set_text_field(m->fields, kind, (struct slice){ .ptr = text.ptr, .len = len }))
			return true;
	}
	return false;
}

static bool match_rest(struct matching *m, const char *pattern, struct slice text)
{
	for (; *pattern; pattern++) {
		if (*pattern == '%' && !strchr("natclx", pattern[1])) {
			m->tries_left--;
			return match_text_field(m, pattern[1], pattern + 2, text);
		}
		if (*pattern == '%') {
			if (!take_number_field(m->fields, *++pattern, &text))
				return false;
		} else if (*pattern == ' ') {
			if (!take_blanks(&text))
				return false;
		} else if (first_char(text) == *pattern) {
			text = after(text, 1);
		} else {
			return false;
		}
	}
	return !text.len;
}

bool line_may_begin(const char *pattern, char first)
{
	if (*pattern != '%')
		return *pattern == first;
	return is_digit(first) || (pattern[1] != 'n' && pattern[1] != 'c');
}

bool line_matches(const char *pattern, struct slice line, struct line_fields *fields)
{
	struct matching m = { .fields = fields, .tries_left = MAX_TRIES };
	const struct slice none = slice_of("");

	if (!line_may_begin(pattern, first_char(line)))
		return false;
	*fields = (struct line_fields){
		.function = none, .module = none, .name = none, .source.file = none
	};
	return match_rest(&m, pattern, line);
}
