/* How many threads had a trigger's frame at the same time. */
#pragma once

#include "cmd/serve/session.h"

struct crowd {
	uint32_t threads;
	int64_t time_ns; /* a moment at which there were so many */
};

/* The largest in the review. `filter` selects the stacks, and is for the review's profile. */
struct crowd largest_crowd(const struct review *review, struct stack_filter *filter);
