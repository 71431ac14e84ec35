/* `-- COMMAND`: a child process that waits before its exec until whoever watches it is ready. */
#pragma once

#include "base/helper.h"

/* A zeroed one has no process. It stays a zombie until child_end(), so its pid is not reused. */
struct child {
	struct helper process; /* its socket is open while it is held before its exec */
	const char *program;
	bool is_loaded;	 /* it is held again, by ptrace */
	int exit_status; /* after child_end(), as a shell gives it; 0 unless it ended by itself */
};

/* `argv` ends with NULL, and is borrowed. Call it before starting any thread. */
int child_start_held(struct child *child, char *const *argv, struct error *err);
/*
 * Lets it exec, and holds it again once its libraries are mapped, before any constructor has run.
 * `env PROGRAM`, as in a script's first line, counts as PROGRAM.
 */
int child_load(struct child *child, struct error *err);
/* Lets it go, and returns once it runs its program or has failed to. */
int child_release(struct child *child, struct error *err);
/*
 * A child that is still held never runs. One that still runs gets SIGTERM, and a moment to obey.
 * Says what the user should know of its end.
 */
void child_end(struct child *child);
