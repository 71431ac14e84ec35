/* What to tell a user whose binary has no symbols. */
#pragma once

#include "base/buf.h"
#include "unwind/binary.h"

/* Appends a phrase such as "install libc6-dbg", as exact as the binary's system allows. */
void hint_what_to_install(const struct binary *b, struct buf *text);
