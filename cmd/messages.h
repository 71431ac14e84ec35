/* Everything that goes to stderr. Users' text in a message cannot control the terminal. */
#pragma once

#include "base/error.h"

enum exit_status { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_DEADLOCK = 3 };

/* For the lower folders. Progress shows only on a terminal. */
extern const struct notices stderr_notices;

/* Turns off say_status() and progress. */
void messages_set_quiet(bool quiet);

/* "stackpmp: " and the text. */
PRINTF_LIKE(1) void say(const char *format, ...);
/* A line as it is. */
PRINTF_LIKE(1) void say_plainly(const char *format, ...);
/* The same, unless the user asked for quiet. */
PRINTF_LIKE(1) void say_status(const char *format, ...);

/* Say the message and return the exit status. */
int fail(const struct error *err);
int fail_usage(const struct error *err);

/* "" or "s". */
const char *plural(uint64_t count);
