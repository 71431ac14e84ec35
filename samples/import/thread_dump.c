/* Backtraces of threads. One reader serves all their tools, because people mix them in a file. */
#include "base/scan.h"
#include "samples/import/dialects.h"

struct dump_reader {
	struct backtraces backtraces;
	struct gdb_reader gdb;
	struct lldb_reader lldb;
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

static void read_line(struct dump_reader *d, struct slice line)
{
	struct backtraces *b = &d->backtraces;
	const char *marked;
	uint64_t number;

	if (d->gdb.line_count && gdb_read_wrapped_line(&d->gdb, line))
		return;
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
	    pstack_read_line(b, line) || error_log_read_line(b, line))
		return;
	backtrace_keep_rest(b, line);
	if (perf_script_format.recognizes(line))
		reader_count_unreadable(b->reader, b->reader->lines.number, line);
	/* A frame behind a prefix that only some lines have. `bt full` can quote one. */
	if ((marked = memchr(line.ptr, '#', line.len)) && !has_char(line, '"'))
		reader_skip_line(b->reader, slice_between(marked, slice_end(line)));
}

static int read_thread_dump(struct reader *r, struct error *err)
{
	struct dump_reader d = {
		.backtraces = { r, r->import->profile, &r->builder },
		.gdb = { .backtraces = &d.backtraces },
	};
	struct slice line;

	while (reader_next_line(r, &line))
		read_line(&d, line);
	if (!r->too_deep) {
		read_line(&d, slice_of(""));
		error_log_end_frame(&d.backtraces);
		backtrace_end(&d.backtraces);
	}
	backtraces_release(&d.backtraces);
	backtraces_deinit(&d.backtraces);
	gdb_reader_deinit(&d.gdb);
	return 0;
}

static bool recognizes_thread_dump(struct slice line)
{
	struct slice text = line;
	uint64_t number;

	return (take_frame_number(&text, &number) && slice_starts_with(text, "0x")) ||
	       gdb_recognizes(line) || lldb_recognizes(line) || pstack_recognizes(line) ||
	       error_log_recognizes(line);
}

const struct format thread_dump_format = {
	.name = "gdb's, pstack's, eu-stack's, quickstack's, lldb's and systemd-coredump's backtraces "
		"(\"#0  0x...\"); an error log's (\"mysqld(function+0x1f)[0x...]\")",
	.recognizes = recognizes_thread_dump,
	.read = read_thread_dump,
};
