/* All of an input at once, however large, for formats that are not read from front to back. */
#pragma once

#include "base/input.h"

/*
 * Maps the unread input. A pipe or compressed data is first written to a nameless sparse file in
 * $TMPDIR, or else /var/tmp. Release the result with spool_unmap().
 */
int spool_map(struct input *in, struct slice *bytes, struct error *err);
/* Accepts a zeroed one. */
void spool_unmap(struct slice *bytes);
