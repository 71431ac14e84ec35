/* Turns the BPF program's records into events. */
#pragma once

#include "samples/sample.h"
#include "trace/prober/plan.h"

/* Set the first three fields, which are borrowed, and zero the rest. */
struct event_maker {
	const struct plan *plan;
	struct user_stacks *stacks;
	int64_t epoch_offset_ns; /* from the monotonic clock */

	uint64_t spans, instants;
	struct map process_names;	  /* by pid */
	struct record_header last_sender; /* and its thread, which the next record often shares */
	thread_id last_thread;
	VEC(struct waiting_event) waiting; /* for their stacks' names */
};

void event_maker_deinit(struct event_maker *maker);
void event_maker_add(struct event_maker *maker, struct slice record, struct sink *sink);
/* Names the stacks, which can take seconds at first, and adds the events that have them. */
void event_maker_flush(struct event_maker *maker, struct sink *sink);
