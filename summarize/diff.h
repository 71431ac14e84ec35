/* Compares two profiles by shares, so that they need not be of one length. */
#pragma once

#include "base/output.h"
#include "summarize/tally.h"

enum diff_side { DIFF_BEFORE, DIFF_AFTER };

struct diff_weights {
	uint64_t of[2]; /* by side */
};

struct diff {
	struct sink sink; /* adds to `side` */
	enum diff_side side;
	const char *names[2];
	struct tally tally;
	VEC(struct diff_weights) by_row;
	struct diff_weights total;
};

/* Borrows the profile and the names. */
void diff_init(struct diff *diff, struct profile *profile, enum frame_style style,
	       const char *before_name, const char *after_name);
void diff_deinit(struct diff *diff);

/* Lists at most `limit` changes of each kind, or all if that is 0. */
void diff_write_text(struct diff *diff, uint32_t limit, struct output *out);
void diff_write_svg(const struct diff *diff, struct output *out);
