/* Python frames in a recording. Threads that are read through /proc or in a stop have them. */
#pragma once

#include "capture/record/thread_table.h"

/* Adds the inspector of its interpreter, if it has one, to the reader of this current program. */
void runtimes_turn_to(struct thread_table *table, struct program *program);
/* For a program of which a running thread was sampled: says once that this gives no such frames. */
void runtimes_note_sample(struct thread_table *table, struct program *program, int64_t time_ns);
