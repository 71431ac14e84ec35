/* Turns the BPF program's records into events. */
#pragma once

#include "capture/bpf/probes/plan.h"
#include "samples/sample.h"

/* More than a report lists of one name. */
#define SLOWEST_KEPT 32

struct slowest_durations {
	uint64_t ns[SLOWEST_KEPT];
};

/* Set the first three fields, which are borrowed, and zero the rest. */
struct event_maker {
	const struct plan *plan;
	struct user_stacks *stacks;
	int64_t epoch_offset_ns; /* from the monotonic clock */

	uint64_t spans, instants;
	uint64_t dropped_texts;
	size_t text_bytes;		       /* that fields have added to the profile */
	VEC(struct slowest_durations) slowest; /* by point, once there is too much text */
	struct map process_names;	       /* by pid */
	struct record_header last_sender; /* and its thread, which the next record often shares */
	thread_id last_thread;
	VEC(struct waiting_event) waiting; /* for their stacks' names */
};

void event_maker_deinit(struct event_maker *maker);
void event_maker_add(struct event_maker *maker, struct slice record, struct sink *sink);
/*
 * Names the stacks, which can take seconds at first, and adds the events that have them. It may
 * then begin a new generation of ids, so a sink that can forget must have no other source.
 */
void event_maker_flush(struct event_maker *maker, struct sink *sink);
