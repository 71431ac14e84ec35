/* The waits that one snapshot saw, for people: deadlocks, then each lock with its owner. */
#pragma once

#include "base/buf.h"
#include "samples/label.h"
#include "samples/sample.h"
#include "summarize/rules/rules.h"

/* Set the first five fields and zero the rest. It borrows the labeler and the rules. */
struct wait_graph {
	struct labeler *labeler;
	struct rules *rules;
	bool keeps_idle;
	bool shows_tids;
	bool follows_other_waits; /* so it does not say that no thread waits */
	VEC(struct event) waits;
	VEC(struct sample) samples;
};

void wait_graph_deinit(struct wait_graph *graph);

/* Every thread of the snapshot, for what an owner is doing, and for dumps that have no events. */
void wait_graph_add_sample(struct wait_graph *graph, const struct sample *sample);
/* An EVENT_LOCK_WAIT with EVENT_IN_SNAPSHOT. */
void wait_graph_add_wait(struct wait_graph *graph, const struct event *wait);
/* Writes what was added, and forgets it. */
void wait_graph_write(struct wait_graph *graph, struct buf *out);
