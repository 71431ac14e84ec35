/* Reduces a demangled name, in any language and from any tool, to its short form. */
#pragma once

#include "base/buf.h"

/*
 * Replaces the content of `out` by the short name that samples/names.h describes. `name` has no
 * @VERSION. Text that is not understood stays as it is, so only an empty name gives an empty one.
 */
void short_name(struct slice name, struct buf *out);
