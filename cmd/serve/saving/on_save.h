/* --on-save: runs the user's program for each saved file, and never waits for it while sampling. */
#pragma once

#include "base/helper.h"
#include "base/vec.h"

/* Set the first field, which is borrowed and may be NULL, and zero the rest. */
struct on_save {
	const char *program;
	VEC(struct helper) running;
	uint64_t failed;
};

/* Fails unless there is such a program, by its path or in PATH. */
int on_save_check(const char *program, struct error *err);
void on_save_run(struct on_save *on_save, const char *path);
/* Says which of those that have ended have failed. SIGCHLD tells when to ask. */
void on_save_poll(struct on_save *on_save);
/* Waits a few seconds for those that still run, and then leaves them running. */
void on_save_finish(struct on_save *on_save);
