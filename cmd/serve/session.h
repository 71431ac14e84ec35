/* The sampling of one run of the target: a recorder, which feeds the window and the review. */
#pragma once

#include "cmd/serve/thrift.h"
#include "cmd/serve/triggers/review.h"

/* Summed over all sessions. */
struct sample_totals {
	uint64_t by_state[STATE_COUNT];
	uint64_t truncated, unread, lost;
};

struct session {
	struct sink sink;
	struct recorder *recorder;
	struct window *window;
	struct sample_totals *totals;
	int64_t epoch_offset_ns;
	int64_t lag_ns; /* from a time until a flush brings all of its samples */

	struct review review;
	struct thrift thrift;
	int64_t stepped_ns,
		flushed_ns; /* the last step, and the one that the last flush followed */
};

/* Borrows the window and the totals. Fails as recorder_resume() does. */
int session_create(const struct pids *pids, const struct serve_settings *settings,
		   struct window *window, struct sample_totals *totals, struct session **out,
		   struct error *err);
/* Gives the window the last samples. Accepts NULL. */
void session_destroy(struct session *session);

/* When the next step is due, by the monotonic clock. */
int64_t session_deadline(const struct session *session);
/* Samples, if that is due. */
void session_step(struct session *session);
/* Gives the window what is known, without waiting for the next second. */
void session_flush(struct session *session);
/* By the clock of its samples, which a step of the system's clock does not move. */
int64_t session_now(const struct session *session);
/* The time up to which the window has all samples. */
int64_t session_complete_ns(const struct session *session);
