/* What to tell a user whose frames have no names. */
#pragma once

#include "base/buf.h"
#include "unwind/space.h"

/* Appends a phrase such as "install libc6-dbg", as exact as the binary's system allows. */
void hint_what_to_install(const struct binary *b, struct buf *text);
/* A constant that says how to get names for the process's generated code, or NULL. */
const char *hint_for_generated_code(const struct space *space);
