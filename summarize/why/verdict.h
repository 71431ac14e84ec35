/* Says in sentences what one snapshot's waits come to, and what to do about it. */
#pragma once

#include "base/buf.h"
#include "summarize/why/stalls.h"

/*
 * All that `why` knows of a snapshot. Add samples and events to `parties`, whose first two fields
 * the caller sets, and then call diagnose(). Texts are printable, with a paragraph on each line.
 */
struct diagnosis {
	struct parties parties;
	struct stalls stalls;
	struct buf headline;
	struct buf findings;	       /* that concern no one chain, such as a full disk */
	VEC(struct buf) advice;	       /* for each stall */
	struct buf remarks;	       /* who blocks nobody, or what was looked at */
	struct buf gaps;	       /* what was not looked at */
	bool clears_open_transactions; /* the remarks say that the others block nobody */
};

void diagnose(struct diagnosis *diagnosis);
/* Leaves it ready for the next snapshot. */
void diagnosis_clear(struct diagnosis *diagnosis);
/* The headline, the findings and the advice for the largest stall, as one paragraph. */
void diagnosis_add_cause(const struct diagnosis *diagnosis, struct buf *out);
