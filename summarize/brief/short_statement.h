/* Shortens SQL where it says least. */
#pragma once

#include "base/buf.h"

/*
 * Adds the statement as printable text. If its table is beyond `columns`, the end of its first
 * select list becomes "...", so that the table shows. It may still be too long.
 */
void add_short_statement(struct buf *out, struct slice sql, size_t columns);
