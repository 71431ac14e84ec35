/* Finds out which format a text is in. */
#pragma once

#include "samples/import/format.h"

/*
 * Skips what holds no sign of any format, however long, and prepares `lines` for the format that
 * it returns. NULL if the lines ended first.
 */
const struct format *detect_format(struct lines *lines);

/* Adds the names of all formats, for people. */
void add_format_names(struct buf *out);
