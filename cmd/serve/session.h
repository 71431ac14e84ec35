/*
 * One recorder with its profile, feeding the window. A profile forgets no stack and no thread, so
 * the service replaces its session when that has grown.
 */
#pragma once

#include "cmd/serve/settings.h"
#include "cmd/serve/window.h"

#define STATE_COUNT (STATE_RUNNABLE + 1)

/* Summed over all sessions. */
struct sample_totals {
	uint64_t by_state[STATE_COUNT];
	uint64_t truncated, unread, lost;
};

/* About a second for which every thread's samples are in. Some lie outside it, in part or whole. */
struct review {
	struct stretch times;
	VEC(struct sample) samples;
};

struct session {
	struct sink sink;
	struct profile profile;
	struct recorder *recorder;
	struct window *window;
	struct sample_totals *totals;
	int64_t started_ns; /* monotonic */
	int64_t epoch_offset_ns;
	int64_t lag_ns; /* from a time until a flush brings all of its samples */

	struct review review;
	int64_t stepped_ns,
		flushed_ns; /* the last step, and the one that the last flush followed */
};

/* Borrows the window and the totals. Fails as recorder_resume() does. */
int session_create(const struct pids *pids, const struct recorder_options *options,
		   struct window *window, struct sample_totals *totals, struct session **out,
		   struct error *err);
/* Gives the window the last samples. Accepts NULL. */
void session_destroy(struct session *session);

/* Samples, if that is due. */
void session_step(struct session *session);
/* Gives the window what is known, without waiting for the next second. */
void session_flush(struct session *session);
/* By the clock of its samples, which a step of the system's clock does not move. */
int64_t session_now(const struct session *session);
/* The time up to which the window has all samples. */
int64_t session_complete_ns(const struct session *session);
/* The review that follows the last one, or NULL if it is not there yet. Valid until a step. */
const struct review *session_next_review(struct session *session);
bool session_has_grown(const struct session *session);

/* The part of the sample that lies in the review; its ends are crossed if there is none. */
static inline struct stretch review_part(const struct review *review, const struct sample *sample)
{
	return (struct stretch){ MAX(sample->time_ns, review->times.from_ns),
				 MIN(sample->time_ns + sample->duration_ns, review->times.to_ns) };
}
