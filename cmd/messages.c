#include "cmd/messages.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/output.h"

#define ERASE_LINE "\r\033[K"

static bool is_quiet;
static bool progress_is_showing;

void messages_set_quiet(bool quiet)
{
	is_quiet = quiet;
}

static void write_line(const char *prefix, const char *text, const char *ending)
{
	CLEANUP(buf_deinit) struct buf line = { 0 };

	buf_add_text(&line, progress_is_showing ? ERASE_LINE : "");
	buf_add_text(&line, prefix);
	buf_add_printable(&line, slice_of(text));
	buf_add_text(&line, ending);
	write_fully(STDERR_FILENO, line.data, line.len);
	progress_is_showing = false;
}

#define WRITE_FORMATTED(prefix, format)                                                            \
	do {                                                                                       \
		AUTO_FREE char *text = NULL;                                                       \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		if (vasprintf(&text, format, args) < 0)                                            \
			out_of_memory();                                                           \
		va_end(args);                                                                      \
		write_line(prefix, text, "\n");                                                    \
	} while (0)

void say(const char *format, ...)
{
	WRITE_FORMATTED("stackpmp: ", format);
}

void say_plainly(const char *format, ...)
{
	WRITE_FORMATTED("", format);
}

void say_status(const char *format, ...)
{
	if (!is_quiet)
		WRITE_FORMATTED("", format);
}

static void warn(const char *message)
{
	say("%s", message);
}

static void show_progress(const char *message)
{
	if (is_quiet || !isatty(STDERR_FILENO) || (!message && !progress_is_showing))
		return;
	write_line("", message ? message : "", "");
	progress_is_showing = message != NULL;
}

const struct notices stderr_notices = { .warn = warn, .progress = show_progress };

int fail(const struct error *err)
{
	say("%s", err->message);
	return EXIT_FAILED;
}

int fail_usage(const struct error *err)
{
	say("%s", err->message);
	say_plainly("Try 'stackpmp --help'.");
	return EXIT_USAGE;
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
