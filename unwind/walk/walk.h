/* Walks a copied stack. It reads the snapshot and the binaries, never the thread itself. */
#pragma once

#include "unwind/walk/rulebook.h"

/* A frame before it has a name. It has no padding, so that arrays of it can be interned. */
struct raw_frame {
	uint64_t addr;
	module_id module;
	uint32_t flags; /* FRAME_INTERRUPTED, FRAME_SIGNAL */
};

struct walk {
	VEC(struct raw_frame) frames; /* innermost first; never empty after a walk */
	/* By frame, and may be shorter: the word in which HotSpot keeps a Method, or 0 */
	VEC(uint64_t) method_words;
	enum stack_end end;
	uint64_t last_sp; /* after STACK_PAST_COPY: where the stack that must be copied goes on */
	/* Not 0 if it ended in Go's runtime, here, for want of the snapshot's `go`. */
	uint64_t go_switch_pc;
};

/* Replaces the content of `out`. It may leave frames out at the outer end, but guesses none. */
void walk_stack(struct rulebook *book, struct space *space, const struct snapshot *snap,
		struct walk *out);

/* The same by libunwind, which guesses where it has no CFI. For comparison only. */
void walk_stack_with_libunwind(struct rulebook *book, struct space *space,
			       const struct snapshot *snap, struct walk *out);
