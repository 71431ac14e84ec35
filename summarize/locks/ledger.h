/* The timed waits or holds of a watch, for people: locks and stacks, ranked. */
#pragma once

#include "samples/label.h"
#include "summarize/locks/lock_view.h"
#include "summarize/spans/durations.h"

/* Rows in order of arrival, found by a key of any length. A zeroed one is empty. */
struct ledger_rows {
	struct interner keys;
	VEC(struct ledger_row) list;
};

/* Set the first four fields and zero the rest. It borrows them. */
struct ledger {
	enum event_kind kind; /* EVENT_LOCK_WAIT or EVENT_LOCK_HOLD */
	struct labeler *labeler;
	struct rules *rules;
	const struct lock_options *options;

	bool is_used, has_several_processes;
	uint64_t watched_ms;
	struct ledger_rows locks, stacks;
	VEC(string_id) site_by_stack;
	struct buf text;
};

void ledger_deinit(struct ledger *ledger);
/* Ignores the events of other kinds. */
void ledger_add(struct ledger *ledger, const struct event *event);
/* Once, at the end. */
void ledger_write(struct ledger *ledger, struct buf *out);
