#include "base/alloc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void out_of_memory(void)
{
	fputs("stackpmp: out of memory\n", stderr);
	_exit(1);
}

static void *or_die(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

void *must_alloc(size_t count, size_t size)
{
	return or_die(calloc(MAX(count, 1), MAX(size, 1)));
}

void *must_realloc(void *old, size_t count, size_t size)
{
	return or_die(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

char *must_strdup(const char *text)
{
	return or_die(strdup(text));
}

char *must_strndup(const char *text, size_t len)
{
	return or_die(strndup(text, len));
}

char *must_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		out_of_memory();
	va_end(args);
	return text;
}

void free_indirect(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}

void close_indirect(const int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	errno = saved;
}
