/* Opens a file so that more can be written to it, also by several writers at once. */
#pragma once

#include "base/output.h"

/*
 * Refuses a file that is not empty and holds something else. If no other writer is at work, it
 * may also mend an end that a kill or a full disk left unfinished.
 */
typedef int append_check(struct output *out, int read_fd, bool is_alone,
			 const struct notices *notices, struct error *err);

/*
 * A new file gets mode 0600. While the disk is full, up to 64 MiB wait in memory. On failure there
 * is nothing to close.
 */
int open_for_append(struct output *out, const char *path, enum compression compression,
		    append_check *check, const struct notices *notices, struct error *err);
/* Like output_close(), but removes a new file that is still empty and has no other writer. */
int close_appended(struct output *out, struct error *err);
