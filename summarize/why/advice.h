/* What to do about a stall. It depends on the ends of the chains, never on the crowd behind them.
 */
#pragma once

#include "base/buf.h"
#include "summarize/why/stalls.h"

/* Adds a line of sentences for each piece, or nothing. */
void add_advice(struct buf *out, const struct parties *parties, struct stalls *stalls,
		const struct stall *stall);
