/* Opens a .pmp file so that more can be written to it, also by several writers at once. */
#pragma once

#include "base/append.h"

/*
 * Creates the file with mode 0600, or checks that it is a .pmp file and removes, with a warning,
 * an unfinished chunk from its end. On failure there is nothing to close; else use
 * close_appended().
 */
int pmp_open_for_append(struct output *out, const char *path, const struct notices *notices,
			struct error *err);
