#pragma once

#include "unwind/unwinder.h"

/* The global variable at `addr`, as "LOCK_open" or "pool+0x40"; 0 if it is in none. */
string_id lock_name(struct unwinder *unwinder, struct space *space, uint64_t addr);
