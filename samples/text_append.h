/* Opens a file of saved text so that more can be written to it. */
#pragma once

#include "base/append.h"

/*
 * The name decides the compression, and a file that holds something else is refused. An end that
 * was cut short is mended, and keeps all that can be read of it. See base/append.h.
 */
int text_open_for_append(struct output *out, const char *path, const struct notices *notices,
			 struct error *err);
