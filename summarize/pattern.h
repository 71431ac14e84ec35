/* Users' regular expressions: PCRE2, unanchored. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "base/vec.h"

/* Matches if any of its patterns does. A zeroed one is empty. */
struct patterns {
	VEC(struct pattern *) list;
};

void patterns_deinit(struct patterns *patterns);
/* The message of a failure says what is wrong, and where. */
int patterns_add(struct patterns *patterns, struct slice source, struct error *err);
/* Adds each of a comma-separated list, where `*` matches all. A comma in {} or [] does not
 * separate. */
int patterns_add_list(struct patterns *patterns, const char *list, struct error *err);
/* A pattern that exhausts one of PCRE2's limits has failed, and matches nothing from then on. */
bool patterns_match(const struct patterns *patterns, struct slice text);

/* These three are for all patterns of the process. No result may be shown after a failure. */
bool patterns_have_failed(void);
/* Returns -EINVAL if a pattern has failed since the last call. */
int patterns_take_failure(struct error *err);
/* Lowers the limit on the steps of a match, for patterns that are not the operator's own. */
void patterns_limit_work(uint32_t steps);

static inline bool patterns_given(const struct patterns *patterns)
{
	return patterns->list.len > 0;
}
