/* The recorder's part in a new generation of ids (samples/generation.h). */
#pragma once

#include "capture/record/thread_table.h"

/* Begins one, keeps what the table still needs, and frees what the unwinder knows of addresses. */
void forget_unused(struct thread_table *table, struct sink *sink);
