/*
 * The backtraces that servers write to their logs:
 *
 *   /usr/sbin/mysqld(_Z4pumpi+0x1f)[0x401020]     glibc
 *   /usr/sbin/mysqld(pump(int)+0x1f) [0x401020]   MySQL
 *   sql/pump.cc:20(pump(int))[0x401020]           MariaDB
 */
#include "samples/import/dialects.h"
#include "samples/import/frame_text.h"
#include "samples/import/scan.h"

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

static bool split_frame(struct slice line, struct log_frame *frame)
{
	const char *open;

	if (!drop_suffix(&line, "]") || !(open = memrchr(line.ptr, '[', line.len)))
		return false;

	struct slice addr = cut_at(&line, open, "[");

	if (!take_address(&addr, &frame->addr) || addr.len || frame->addr < MIN_ADDRESS)
		return false;
	drop_suffix(&line, " ");
	frame->symbol = slice_of("");
	if (has_char(line, '(')) {
		if (!drop_suffix(&line, ")"))
			return false;
		frame->symbol = cut_at(&line, memchr(line.ptr, '(', line.len), "(");
	}
	frame->place = line;
	if (line.len && strchr(":|]>", last_char(line)) && !frame->symbol.len) /* a prefix */
		return false;
	/* PostgreSQL's processes rewrite their names: "postgres: checkpointer". */
	return (!has_char(line, ' ') || slice_starts_with(line, "postgres: ")) &&
	       !closes_early(frame->symbol);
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

	return bt->dialect == DIALECT_LOG &&
	       b->reader->lines.number - bt->last_line <= (bt->is_marked ? MAX_LINES_BETWEEN : 1);
}

bool error_log_read_line(struct backtraces *b, struct slice line)
{
	if (slice_starts_with(line, "stack_bottom = ")) {
		backtrace_begin(b, 0, DIALECT_LOG);
		b->current.is_marked = true;
	} else if (error_log_recognizes(line)) {
		if (!continues_log_backtrace(b))
			backtrace_begin(b, 0, DIALECT_LOG);
		backtrace_add_frame(b, stack_builder_depth(b->builder),
				    reader_draft(b->reader, line, parse_frame), DIALECT_LOG);
	} else if (b->current.dialect == DIALECT_LOG && find_text(line, "addr2line")) {
		b->current.last_line = b->reader->lines.number;
	} else {
		return false;
	}
	return true;
}
