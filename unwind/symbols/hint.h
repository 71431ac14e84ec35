/* What to tell a user whose binary has no symbols. */
#pragma once

#include "base/buf.h"
#include "unwind/binary.h"

/* Appends one sentence that names the binary and, as far as its system tells, what to install. */
void hint_for_stripped(const struct binary *b, int cache_fd, struct buf *text);
