/*
 * Writes samples as gdb-style text: what `-f threads` shows and `-k` saves. pt-pmp can summarize
 * it, and the importer reads it back to the same labels, marks, threads and times.
 */
#pragma once

#include "base/output.h"
#include "samples/label.h"
#include "samples/sample.h"

struct thread_text;

/* Borrows `out`, which it syncs after each snapshot. Saved files use FRAMES_FULL, to lose nothing.
 */
struct thread_text *thread_text_create(struct profile *p, enum frame_style style,
				       struct output *out);
void thread_text_destroy(struct thread_text *writer);
struct sink *thread_text_sink(struct thread_text *writer);
/* How many events it was given: text has no place for them. */
uint64_t thread_text_dropped_events(const struct thread_text *writer);
