/* What `-f brief` knows: who was where, with which statement, for how long. */
#pragma once

#include "samples/label.h"
#include "samples/sample.h"
#include "summarize/brief/rollup.h"
#include "summarize/rules/rules.h"

enum activity {
	ACTIVITY_BUSY,
	ACTIVITY_DISK,
	ACTIVITY_WAITING,
	ACTIVITY_STOPPED,
	ACTIVITY_UNREAD,
	ACTIVITY_IDLE_IN_TRANSACTION,
	ACTIVITY_IDLE_CONNECTION,
	ACTIVITY_IDLE_BACKGROUND,
	ACTIVITY_COUNT,
};

#define FIRST_IDLE_ACTIVITY ACTIVITY_IDLE_IN_TRANSACTION

/* One thread's samples that look alike. */
struct sighting {
	struct sighting_key {
		uint64_t connection_id;
		uint32_t activity;
		uint32_t path; /* a node in paths[activity] */
		thread_id thread;
		string_id query;
	} key;
	stack_id example;
	uint64_t weight;
	int64_t asleep_ns; /* when it was last seen */
	uint64_t last_snapshot;
};

/* Set the first three fields and zero the rest. */
struct census {
	struct labeler labeler;
	struct rules *rules;
	size_t columns; /* frames that cannot fit into so many do not tell two waits apart */

	/*
	 * Folded stacks, as paths of labels. Waits begin at the innermost frame. Busy threads are
	 * all over the place inside a few callers, so their paths begin at the outermost one.
	 */
	struct rollup paths[FIRST_IDLE_ACTIVITY];
	VEC(struct sighting) sightings;
	uint64_t snapshots; /* that had a sample */
	bool in_snapshot;

	struct interner keys;
	struct map path_by_stack;
	VEC(string_id) folded;
};

void census_deinit(struct census *census);
void census_add(struct census *census, const struct sample *sample);
void census_end_snapshot(struct census *census);
