/*
 * Runs a debugger so that its target is released whatever happens. A supervising process, in a
 * session of its own and so out of the terminal's reach, ends the debugger when its time is up or
 * when we die; it does so even while we are suspended.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct gdb_run {
	char *const *argv; /* argv[0] is sought in PATH */
	char *const *environment;
	int stdout_fd, stderr_fd; /* files, so that it never waits for a reader */
	pid_t target;
	int64_t time_limit_ns; /* 0 is none */
	/* Asked before the start, and after each signal that we catch. May be NULL. */
	bool (*is_cancelled)(void);
};

struct gdb_outcome {
	int start_failure; /* an errno */
	bool timed_out;
	int status; /* as from waitpid() */
};

/* Returns when the debugger has ended. Fails if it could not be supervised, or with -EINTR. */
int gdb_run(const struct gdb_run *run, struct gdb_outcome *outcome, struct error *err);
