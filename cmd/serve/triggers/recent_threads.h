/*
 * What each thread did in the latest interval of about a second, as far as the alarms and the
 * metrics need to know.
 */
#pragma once

#include "cmd/serve/settings.h"
#include "cmd/serve/triggers/long_waits.h"

#define STATE_COUNT (STATE_RUNNABLE + 1)

/* A time that one thread spent in one way. */
struct thread_period {
	struct time_interval times;
	pid_t pid, tid;
	enum thread_state state;
	enum activity activity;
	bool may_wait_for_owner; /* of a lock, so that it could be part of a deadlock */
	uint64_t triggers;	 /* a bit for each toward which it counts */
};

struct recent_threads {
	struct time_interval times; /* about a second, for which every thread's samples are in */
	VEC(struct thread_period) periods; /* some lie outside of it, in part or whole */
	struct long_waits waits;

	struct profile *profile;
	struct rules *rules;
	const struct triggers *triggers;
	VEC(struct stack_filter) filters; /* by trigger */
};

struct thread_peak {
	uint32_t threads;
	int64_t time_ns; /* the last moment at which there were so many */
};

/* Borrows both. */
void recent_threads_init(struct recent_threads *recent, struct profile *profile,
			 const struct serve_settings *settings);
/* Sampling has begun. */
void recent_threads_begin(struct recent_threads *recent, int64_t start_ns);
void recent_threads_deinit(struct recent_threads *recent);
/* Call it when the profile's ids change. */
void recent_threads_forget_ids(struct recent_threads *recent);
void recent_threads_add(struct recent_threads *recent, const struct sample *sample);
/* Moves on to the time from its end up to `complete_ns`, unless that is too short. */
bool recent_threads_advance(struct recent_threads *recent, int64_t complete_ns);

/* How much of the period lies in the interval. */
int64_t recent_threads_share_ns(const struct recent_threads *recent,
				const struct thread_period *period);
/* The most threads that counted toward the trigger with this index at the same time. */
struct thread_peak recent_threads_peak(const struct recent_threads *recent, size_t trigger);
/* The mean number of threads with each activity. */
void recent_threads_mean_active(const struct recent_threads *recent, double by_kind[ACTIVE_KINDS]);
/* At its end. */
void recent_threads_count_threads(const struct recent_threads *recent,
				  uint32_t by_state[STATE_COUNT]);
