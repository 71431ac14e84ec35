/*
 * The backtraces that servers write to their logs:
 *
 *   /usr/sbin/mysqld(_Z4pumpi+0x1f)[0x401020]     glibc
 *   /usr/sbin/mysqld(pump(int)+0x1f) [0x401020]   MySQL
 *   sql/pump.cc:20(pump(int))[0x401020]           MariaDB
 */
#include "base/scan.h"
#include "samples/import/dialects.h"
#include "samples/import/frame_text.h"

#define MIN_ADDRESS 0x10000
/* Other threads and programs write to the log meanwhile. */
#define MAX_LINES_BETWEEN 16

struct log_frame {
	struct slice place, symbol;
	uint64_t addr;
};

/* In "sh(1): mysqld(f)" the first parenthesis is not the symbol's. */
static bool closes_early(struct slice symbol)
{
	size_t depth = 0;

	for (size_t i = 0; i < symbol.len; i++) {
		if (symbol.ptr[i] == ')' && !depth--)
			return true;
		depth += symbol.ptr[i] == '(';
	}
	return false;
}

/* What a server writes over its command line: "postgres: checkpointer", "redis-server *:6379". */
static bool is_process_title(struct slice text)
{
	struct slice program = slice_take_word(&text), word = slice_take_word(&text);
	struct slice second = slice_take_until(&word, '(');
	uint64_t port;

	if (last_char(program) == ':')
		return slice_is(program, "postgres:") || slice_is(program, "nginx:") ||
		       slice_starts_with(program, "php-fpm");
	return is_letter(last_char(program)) && !has_char(program, ':') && !has_char(second, '/') &&
	       drop_decimal(&second, &port) && drop_suffix(&second, ":") &&
	       (last_char(second) == '*' || is_digit(last_char(second)) ||
		last_char(second) == ':');
}

static bool is_place(struct slice text)
{
	return !has_char(text, ' ') || is_process_title(text) ||
	       (slice_take(&text, "/") && is_letter(first_char(text)) && !find_text(text, " /") &&
		!has_char(text, ':'));
}

/* A title may have parentheses of its own, so there the symbol's is the one that closes last. */
static const char *find_symbol(struct slice text)
{
	size_t depth = 0;

	for (size_t len = is_process_title(text) ? text.len : 0; len--;) {
		if (text.ptr[len] == '(' && !depth--)
			return text.ptr + len;
		depth += text.ptr[len] == ')';
	}
	return memchr(text.ptr, '(', text.len);
}

static bool split_frame(struct slice line, struct log_frame *frame)
{
	const char *open;

	if (!drop_suffix(&line, "]") || !(open = memrchr(line.ptr, '[', line.len)))
		return false;

	struct slice addr = cut_at(&line, open, "[");

	if (!take_address(&addr, &frame->addr) || addr.len || frame->addr < MIN_ADDRESS)
		return false;
	line = without_trailing_blanks(line);
	frame->symbol = slice_of("");
	if (has_char(line, '(')) {
		if (!drop_suffix(&line, ")"))
			return false;
		frame->symbol = cut_at(&line, find_symbol(line), "(");
	}
	frame->place = line;
	if (line.len && strchr(":|]>", last_char(line)) && !frame->symbol.len) /* a prefix */
		return false;
	return is_place(line) && !closes_early(frame->symbol);
}

bool error_log_recognizes(struct slice line)
{
	struct log_frame frame;

	return split_frame(line, &frame);
}

static bool parse_frame(struct profile *p, struct slice line, struct frame *frame)
{
	struct source_text source;
	struct log_frame parts;

	if (!split_frame(line, &parts))
		return false;
	frame->addr = parts.addr;
	if (is_process_title(parts.place))
		parts.place = slice_take_word(&parts.place);
	if (parse_source(parts.place, &source))
		frame_set_source(p, frame, &source);
	else if (!has_char(parts.place, '?') && first_char(parts.place) != ':')
		frame_set_module(p, frame, slice_take_until(&parts.place, ':'));
	drop_offset(&parts.symbol);
	frame_set_symbol(p, frame, parts.symbol);
	return true;
}

/* Only a log that marks where a backtrace begins may have other lines among the frames. */
static bool continues_log_backtrace(const struct backtraces *b)
{
	const struct backtrace *bt = &b->current;

	return bt->dialect == DIALECT_LOG && lines_position(&b->reader->lines) - bt->last_line <=
						     (bt->is_marked ? MAX_LINES_BETWEEN : 1);
}

static void add_frame(struct backtraces *b, struct slice text)
{
	backtrace_add_frame(b, stack_builder_depth(b->builder),
			    reader_draft(b->reader, text, parse_frame), DIALECT_LOG);
}

/* "PATH(" or "FILE:LINE(" */
static bool begins_as_frame(struct slice line)
{
	struct slice word = slice_take_word(&line), rest = word;
	struct slice place = slice_take_until(&rest, '(');
	struct source_text source;

	return place.len < word.len &&
	       (first_char(place) == '/' || slice_starts_with(place, "./") ||
		parse_source(place, &source));
}

void error_log_end_frame(struct backtraces *b)
{
	if (b->open_log_frame.len && b->current.dialect == DIALECT_LOG)
		backtrace_add_unreadable(b, stack_builder_depth(b->builder),
					 buf_slice(&b->open_log_frame), b->open_log_line);
	buf_clear(&b->open_log_frame);
}

/* Mail wraps a frame at any blank. */
static bool read_rest_of_frame(struct backtraces *b, struct slice line)
{
	const struct lines *lines = &b->reader->lines;
	struct buf *text = &b->open_log_frame;

	if (!text->len || b->current.dialect != DIALECT_LOG || begins_as_frame(line) ||
	    (has_char(line, '(') && error_log_recognizes(line)) ||
	    lines_position(lines) != b->current.last_line + 1 ||
	    lines->number > b->open_log_line + MAX_LINES_BETWEEN)
		return false;
	if (!restore_brackets(lines, b->broken.quote_count, text) || is_letter(first_char(line)))
		buf_add_char(text, ' ');
	buf_add_slice(text, line);
	b->current.last_line = lines_position(lines);
	if (error_log_recognizes(buf_slice(text))) {
		add_frame(b, buf_slice(text));
		buf_clear(text);
	}
	return true;
}

/* Whether it ends in an address, as only a frame does. */
static bool ends_as_frame(struct slice line)
{
	const char *open = last_char(line) == ']' ? find_last_text(line, "[0x") : NULL;

	return open && error_log_recognizes(slice_between(open, slice_end(line)));
}

bool error_log_read_line(struct backtraces *b, struct slice line)
{
	const struct lines *lines = &b->reader->lines;

	if (slice_starts_with(line, "stack_bottom = ")) {
		error_log_end_frame(b);
		backtrace_begin(b, 0, DIALECT_LOG);
		b->current.is_marked = true;
		return true;
	}
	if (read_rest_of_frame(b, line))
		return true;
	error_log_end_frame(b);
	if (error_log_recognizes(line)) {
		if (!continues_log_backtrace(b))
			backtrace_begin(b, 0, DIALECT_LOG);
		add_frame(b, line);
	} else if (b->current.dialect == DIALECT_LOG && find_text(line, "addr2line")) {
		b->current.last_line = lines_position(lines);
	} else if (continues_log_backtrace(b) && (begins_as_frame(line) || ends_as_frame(line))) {
		buf_add_slice(&b->open_log_frame, line);
		b->open_log_line = lines->number;
		b->current.last_line = lines_position(lines);
		b->broken.quote_count = lines->quote_count;
		if (ends_as_frame(line))
			error_log_end_frame(b);
	} else {
		return false;
	}
	return true;
}
