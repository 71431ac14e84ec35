/*
 * A running server never stops showing new addresses, so what is kept for each would grow for
 * hours. Strings and modules stay: there are only so many functions and files.
 */
#pragma once

#include "capture/record/thread_table.h"

/*
 * Frees the profile's frames, stacks and threads, and what the unwinder knows of addresses. Those
 * that the table still needs get new ids.
 */
void forget_unused(struct thread_table *table);
