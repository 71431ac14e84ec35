/* The parts of a diagnosis, as `why` and `locks` show them. */
#pragma once

#include "summarize/why/chain_screen.h"
#include "summarize/why/verdict.h"

/* Adds each line of a diagnosis's text, wrapped unless it holds a statement to be run. */
void add_paragraphs(struct screen *screen, const struct buf *lines);
/* Adds the stall with that index, and after a blank line the advice for it. */
void add_stall_with_advice(const struct chain_screen *chains, const struct diagnosis *diagnosis,
			   size_t index);
