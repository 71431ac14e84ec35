#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FORMAT_INTO(err, format)                                                                   \
	do {                                                                                       \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		vsnprintf((err)->message, sizeof((err)->message), format, args);                   \
		va_end(args);                                                                      \
	} while (0)

static void append_cause(struct error *err, const char *cause)
{
	size_t len = strlen(err->message);
	size_t room = sizeof(err->message) - len;

	if (room > sizeof(": "))
		snprintf(err->message + len, room, ": %.*s", (int)(room - sizeof(": ")), cause);
}

int error_set(struct error *err, int code, const char *format, ...)
{
	FORMAT_INTO(err, format);
	return -code;
}

int error_system(struct error *err, int code, const char *format, ...)
{
	FORMAT_INTO(err, format);
	append_cause(err, strerror(code));
	return -code;
}

int error_prefix(struct error *err, int result, const char *format, ...)
{
	struct error cause = *err;

	FORMAT_INTO(err, format);
	append_cause(err, cause.message);
	return result;
}

void notice_warn(const struct notices *notices, const char *format, ...)
{
	struct error text;

	if (!notices || !notices->warn)
		return;
	FORMAT_INTO(&text, format);
	notices->warn(text.message);
}

void notice_progress(const struct notices *notices, const char *format, ...)
{
	struct error text;

	if (!notices || !notices->progress)
		return;
	FORMAT_INTO(&text, format);
	notices->progress(text.message);
}

void notice_progress_end(const struct notices *notices)
{
	if (notices && notices->progress)
		notices->progress(NULL);
}
