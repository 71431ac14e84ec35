/*
 * What the alarms and the metrics need to know of the latest samples. It holds none of a profile's
 * ids, which the recorder may give new meanings at any flush.
 */
#pragma once

#include "cmd/serve/settings.h"
#include "cmd/serve/window.h"

#define STATE_COUNT (STATE_RUNNABLE + 1)

/* A time that one thread spent in one way. */
struct stay {
	struct stretch times;
	pid_t pid, tid;
	enum thread_state state;
	bool may_wait_for_owner; /* of a lock, so that it could be part of a deadlock */
	uint64_t triggers;	 /* a bit for each whose frame it has */
};

struct review {
	struct stretch times;	/* about a second, for which every thread's samples are in */
	VEC(struct stay) stays; /* some lie outside of it, in part or whole */

	struct profile *profile;
	const struct triggers *triggers;
	VEC(struct stack_filter) filters; /* by trigger */
};

struct crowd {
	uint32_t threads;
	int64_t time_ns; /* the last moment at which there were so many */
};

/* Borrows both. */
void review_init(struct review *review, struct profile *profile, const struct triggers *triggers,
		 int64_t start_ns);
void review_deinit(struct review *review);
/* Call it when the profile's ids change. */
void review_forget_ids(struct review *review);
void review_add(struct review *review, const struct sample *sample);
/* Moves on to the time from its end up to `complete_ns`, unless that is too short. */
bool review_advance(struct review *review, int64_t complete_ns);

/* How much of the stay lies in the review. */
int64_t review_share_ns(const struct review *review, const struct stay *stay);
/* The most threads that had the frame of the trigger with this index at the same time. */
struct crowd review_largest_crowd(const struct review *review, size_t trigger);
/* At its end. */
void review_count_threads(const struct review *review, uint32_t by_state[STATE_COUNT]);
