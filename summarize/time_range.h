/* --from and --to: from the first time up to, but not including, the second. */
#pragma once

#include "samples/sample.h"

enum time_limit_kind { LIMIT_NONE, LIMIT_ABSOLUTE, LIMIT_RELATIVE };

struct time_limit {
	enum time_limit_kind kind;
	int64_t ns; /* since the epoch, or since the first sample */
};

struct time_range {
	struct time_limit from, to;
};

/* Reads +DURATION, or ISO 8601, which is local time unless it names a zone. */
int time_limit_parse(const char *text, struct time_limit *limit, struct error *err);

static inline bool time_range_given(const struct time_range *range)
{
	return range->from.kind || range->to.kind;
}

/* A range as it applies to one input. Set `range` and zero the rest. */
struct time_window {
	const struct time_range *range;
	bool is_anchored;
	enum time_base base; /* of the first time seen */
	int64_t from_ns, to_ns;
};

enum time_problem { TIME_USABLE, TIME_MISSING, TIME_ON_OTHER_CLOCK };

/* Whether the window can place this time. The first that it can is what +DURATION counts from. */
enum time_problem time_window_accept(struct time_window *window, int64_t time_ns,
				     enum time_base base);
/* Both are for accepted times. */
bool time_window_overlaps(const struct time_window *window, int64_t time_ns, int64_t duration_ns);
/* Leaves the part that is inside, with its share of the weight. False if nothing is left. */
bool time_window_cut(const struct time_window *window, struct sample *sample);
