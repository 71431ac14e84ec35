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
bool patterns_match(const struct patterns *patterns, struct slice text);

/*
 * For patterns that are not the operator's own. From now on, in the whole process, a match that
 * needs more than `steps` at one place in the text calls `give_up`, and then counts as none.
 */
void patterns_limit_work(uint32_t steps, void (*give_up)(void));

static inline bool patterns_given(const struct patterns *patterns)
{
	return patterns->list.len > 0;
}
