/* Selects samples and trims their stacks, on the way from a source to a report. */
#pragma once

#include <sys/types.h>

#include "samples/sample.h"
#include "summarize/pattern.h"

#define STATE_BIT(state) (1U << (state))

/* A zeroed one lets everything through. */
struct filter_options {
	struct patterns tids;
	struct patterns thread_names;
	uint32_t states; /* STATE_BIT()s */
	uint32_t lines;	 /* innermost frames to keep */
};

void filter_options_deinit(struct filter_options *options);
/* Whether it looks at threads' names or states. */
bool filter_needs_thread_details(const struct filter_options *options);

struct filter {
	struct sink sink;
	struct sink *next;
	struct profile *profile;
	const struct filter_options *options;
	VEC(uint8_t) verdict_by_thread;
	VEC(stack_id) trimmed_plus_one; /* by stack */
};

/* Borrows all three. */
void filter_init(struct filter *filter, struct profile *profile,
		 const struct filter_options *options, struct sink *next);
void filter_deinit(struct filter *filter);

/* For a source that can save itself the reading of a thread. */
bool filter_wants_tid(const struct filter *filter, pid_t tid);
bool filter_wants_thread(struct filter *filter, thread_id thread, enum thread_state state);
