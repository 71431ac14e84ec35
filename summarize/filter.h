/* Selects samples and events, and trims their stacks, on the way from a source to a report. */
#pragma once

#include <sys/types.h>

#include "samples/sample.h"
#include "summarize/grouper.h"
#include "summarize/stack_filter.h"
#include "summarize/time_range.h"

#define STATE_BIT(state) (1U << (state))

/* A zeroed one lets everything through. */
struct filter_options {
	struct patterns tids;
	struct patterns thread_names;
	uint32_t states; /* STATE_BIT()s */
	struct stack_rules stacks;
	struct time_range times;
	enum group_key group_by;
};

void filter_options_deinit(struct filter_options *options);
/* Whether it looks at threads' names or states. */
bool filter_needs_thread_details(const struct filter_options *options);

struct filter {
	struct sink sink;
	struct profile *profile;
	const struct filter_options *options;
	VEC(uint8_t) verdict_by_thread;
	struct stack_filter stacks;
	struct grouper grouper;
	struct time_window window;
	bool in_snapshot; /* a sample was passed on since the last snapshot ended */

	/* What the input turned out to hold, for filter_explain(). */
	bool saw_sample, saw_tid, saw_name, saw_state, saw_process, saw_query;
	uint64_t time_problems[TIME_ON_OTHER_CLOCK + 1];
};

/* Borrows all three. */
void filter_init(struct filter *filter, struct profile *profile,
		 const struct filter_options *options, struct sink *next);
void filter_deinit(struct filter *filter);
/* After the last sample: warns of each option that the input gave nothing to work on. */
void filter_explain(const struct filter *filter, const struct notices *notices);

/* For a source that can save itself the reading of a thread. */
bool filter_wants_tid(const struct filter *filter, pid_t tid);
bool filter_wants_state(const struct filter *filter, enum thread_state state);
bool filter_wants_thread(struct filter *filter, thread_id thread, enum thread_state state);
