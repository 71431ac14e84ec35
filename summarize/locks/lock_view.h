/*
 * Selects the waits and holds of a watch, and turns them into stacks weighted by microseconds. It
 * comes before the filter, because the rules need the frames that the filter may take away.
 */
#pragma once

#include "base/map.h"
#include "samples/sample.h"
#include "summarize/rules/rules.h"

enum lock_side { BY_WAITER, BY_HOLDER };
enum lock_order { ORDER_TOTAL, ORDER_COUNT, ORDER_MAX };

struct lock_options {
	bool keeps_idle;
	enum lock_side side;
	enum lock_order order;
	const char *only; /* a lock's name, or "0x" and its address; NULL for all */
};

/* Set the first five fields and zero the rest. It borrows all. */
struct lock_view {
	struct sink sink; /* a filter whose add_event is lock_view_add() */
	const struct lock_options *options;
	struct profile *profile;
	struct rules *rules;
	bool makes_samples;
	struct map is_busy_by_lock; /* of those that had a waiter's stack */
	int64_t leftover_ns;
	bool added_any, added_holds;
	bool left_out_any; /* because the profile counts samples, not microseconds */
};

void lock_view_deinit(struct lock_view *view);
/* Passes every other event on as it is. */
void lock_view_add(struct sink *sink, const struct event *event);

/* Whether it is a wait or a hold that was timed, and not merely seen by a snapshot. */
bool is_timed_lock_event(const struct event *event);
/* False unless all of `text` is "0x" and a hexadecimal number. */
bool lock_address_parse(const char *text, uint64_t *addr);
