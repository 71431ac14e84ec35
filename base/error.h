/*
 * The one error convention: a function returns 0 or a negative errno, and fills a caller-owned
 * message where the context is known. Only cmd/ prints.
 */
#pragma once

#include <errno.h>

#include "base/compiler.h"

struct error {
	char message[1024];
};

/* Sets the message and returns -code. */
PRINTF_LIKE(3) int error_set(struct error *err, int code, const char *format, ...);
/* The same, with ": " and strerror(code) appended. */
PRINTF_LIKE(3) int error_system(struct error *err, int code, const char *format, ...);
/* Puts context and ": " before the message that is there. Returns `result` unchanged. */
PRINTF_LIKE(3) int error_prefix(struct error *err, int result, const char *format, ...);

/* Where the lower folders send what the user should know although the work goes on. */
struct notices {
	void (*warn)(const char *message);
	/* A passing status line; NULL removes it. */
	void (*progress)(const char *message);
};

/* Both do nothing when `notices` or its callback is NULL. */
PRINTF_LIKE(2) void notice_warn(const struct notices *notices, const char *format, ...);
PRINTF_LIKE(2) void notice_progress(const struct notices *notices, const char *format, ...);
void notice_progress_end(const struct notices *notices);
