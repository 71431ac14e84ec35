/* Opens a .pmp file so that more can be written to it, also by several writers at once. */
#pragma once

#include "base/output.h"

/*
 * Creates the file with mode 0600, or checks that it is a .pmp file and removes, with a warning,
 * an unfinished chunk from its end. On failure there is nothing to close.
 */
int pmp_open_for_append(struct output *out, const char *path, const struct notices *notices,
			struct error *err);
/* Like output_close(), but removes a new file that is still empty and has no other writer. */
int pmp_close_appended(struct output *out, struct error *err);
