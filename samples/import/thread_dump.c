/* Backtraces of threads. One reader serves all their tools, because people mix them in a file. */
#include <inttypes.h>

#include "base/scan.h"
#include "samples/import/dialects.h"

struct dump_reader {
	struct backtraces backtraces;
	struct gdb_reader gdb;
	struct lldb_reader lldb;
	struct trace_reader trace;
	struct buf console; /* what gdb's machine interface has printed of a line */
	uint64_t first_summary_line;
};

static void read_numbered_frame(struct dump_reader *d, uint64_t number, struct slice text)
{
	struct backtraces *b = &d->backtraces;
	enum dialect dialect = backtrace_continues(b, number) ? b->current.dialect : DIALECT_ANY;

	if (dialect == DIALECT_PSTACK)
		pstack_read_frame(b, number, text);
	else if (dialect != DIALECT_GDB && is_plain_frame(text))
		plain_read_frame(b, number, text);
	else
		gdb_read_frame(&d->gdb, number, text);
}

/* Mail can leave a frame's number alone on its line. */
static bool is_next_number(const struct backtraces *b, struct slice line)
{
	uint64_t number;

	return b->current.dialect == DIALECT_GDB && slice_take(&line, "#") &&
	       slice_take_decimal(&line, &number) && !line.len &&
	       number == b->current.last_number + 1;
}

static bool recognizes_untabled(struct slice line)
{
	struct slice text = line;
	uint64_t number;

	return (take_frame_number(&text, &number) && slice_starts_with(text, "0x")) ||
	       gdb_recognizes(line) || lldb_recognizes(line) || pstack_recognizes(line) ||
	       error_log_recognizes(line) || mongodb_recognizes(line);
}

static bool is_numbered_frame(struct slice line)
{
	return first_char(line) == '#' && line.len > 1 && is_digit(line.ptr[1]);
}

/* gdb's frames and headings are nearly all of a large dump, and are spared the table. */
static bool may_be_in_table(const struct dump_reader *d, struct slice line)
{
	const struct backtrace *current = &d->backtraces.current;
	struct slice text = line;
	uint64_t number;

	if (!line.len)
		return false;
	if (!is_numbered_frame(line))
		return !slice_starts_with(line, "Thread ") || find_text(line, "): \"") ||
		       !gdb_recognizes(line);
	return current->dialect == DIALECT_TRACE || !take_frame_number(&text, &number) ||
	       !backtrace_continues(&d->backtraces, number);
}

static void read_line(struct dump_reader *d, struct slice line)
{
	struct backtraces *b = &d->backtraces;
	const char *marked;
	uint64_t number;

	if (d->gdb.line_count && gdb_read_wrapped_line(&d->gdb, line))
		return;
	if (may_be_in_table(d, line) && trace_read_line(&d->trace, line))
		return;
	if (b->current.dialect == DIALECT_TRACE && recognizes_untabled(line))
		trace_reader_end(&d->trace);
	if (b->current.dialect == DIALECT_TRACE) {
		if (is_numbered_frame(line) && find_text(line, " 0x"))
			reader_count_unreadable(b->reader, b->reader->lines.number, line);
		return;
	}
	if (take_frame_number(&line, &number)) {
		read_numbered_frame(d, number, line);
		return;
	}
	if (is_next_number(b, line)) {
		gdb_read_frame(&d->gdb, b->current.last_number + 1, slice_of(""));
		return;
	}
	if (!line.len && b->reader->lines.quote_count > b->broken.quote_count)
		backtrace_keep_rest(b, line);
	if (!line.len || gdb_read_line(&d->gdb, line) || eu_stack_read_line(b, line) ||
	    lldb_read_line(&d->lldb, b, line) || coredump_read_line(b, line) ||
	    pstack_read_line(b, line) || mongodb_read_line(b, line) || error_log_read_line(b, line))
		return;
	backtrace_keep_rest(b, line);
	if (perf_script_format.recognizes(line))
		reader_count_unreadable(b->reader, b->reader->lines.number, line);
	if (!d->first_summary_line && summary_text_format.resembles(line) == LIKELY)
		d->first_summary_line = b->reader->lines.number;
	/* A frame behind a prefix that only some lines have. `bt full` can quote one. */
	if ((marked = memchr(line.ptr, '#', line.len)) && !has_char(line, '"'))
		reader_skip_line(b->reader, slice_between(marked, slice_end(line)));
}

/* A record of the machine interface may hold several lines, or a part of one. */
static bool read_console_record(struct dump_reader *d, struct slice line)
{
	if (is_numbered_frame(line) || !gdb_mi_unwrap(line, &d->console))
		return false;

	struct slice rest = buf_slice(&d->console);

	while (has_char(rest, '\n') || rest.len > MAX_LINE_LEN)
		read_line(d, slice_trim(slice_take_until(&rest, '\n')));
	if (rest.len)
		memmove(d->console.data, rest.ptr, rest.len);
	buf_truncate(&d->console, rest.len);
	return true;
}

/* What read_line() would do with the commonest line, without its many other questions. */
static bool read_next_gdb_frame(struct dump_reader *d, struct slice line)
{
	uint64_t number;

	if (d->backtraces.current.dialect != DIALECT_GDB || d->gdb.line_count ||
	    !take_frame_number(&line, &number) || !backtrace_continues(&d->backtraces, number))
		return false;
	gdb_read_frame(&d->gdb, number, line);
	return true;
}

static int read_thread_dump(struct reader *r, struct error *err)
{
	struct dump_reader d = {
		.backtraces = { r, r->import->profile, &r->builder },
		.gdb = { .backtraces = &d.backtraces },
		.trace = { .backtraces = &d.backtraces },
	};
	struct slice line;

	while (reader_next_line(r, &line))
		if (!read_next_gdb_frame(&d, line) && !read_console_record(&d, line))
			read_line(&d, line);
	if (!r->too_deep) {
		read_line(&d, slice_of(""));
		trace_reader_end(&d.trace);
		error_log_end_frame(&d.backtraces);
		backtrace_end(&d.backtraces);
	}
	backtraces_release(&d.backtraces);
	dumped_locks_emit(&d.trace.locks, r);
	if (d.first_summary_line)
		notice_warn(
			r->import->notices,
			"%s:%" PRIu64
			": this summary is not added to the backtraces, which it may repeat; give it as a file of its own",
			r->name, d.first_summary_line);
	trace_reader_deinit(&d.trace);
	buf_deinit(&d.console);
	backtraces_deinit(&d.backtraces);
	gdb_reader_deinit(&d.gdb);
	return 0;
}

static bool recognizes_thread_dump(struct slice line)
{
	CLEANUP(buf_deinit) struct buf console = { 0 };

	if (!gdb_mi_unwrap(line, &console))
		return recognizes_untabled(line) || trace_recognizes(line);
	for (struct slice rest = buf_slice(&console); rest.len;)
		if (gdb_recognizes(slice_take_until(&rest, '\n')))
			return true;
	return false;
}

const struct format thread_dump_format = {
	.name = "gdb's, pstack's, eu-stack's, quickstack's, lldb's and systemd-coredump's backtraces "
		"(\"#0  0x...\"); an error log's (\"mysqld(function+0x1f)[0x...]\"); those of Go, Java, Python, Rust, the kernel and some servers",
	.recognizes = recognizes_thread_dump,
	.read = read_thread_dump,
};
