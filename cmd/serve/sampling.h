/*
 * Samples the target from when it is found until it exits or recording is disabled. The samples go
 * to the window, and to the table of recent threads that the triggers read.
 */
#pragma once

#include "cmd/serve/cpu_budget.h"
#include "cmd/serve/triggers/recent_threads.h"

/* Summed since the service started. */
struct sample_totals {
	uint64_t by_state[STATE_COUNT];
	uint64_t truncated, unread, lost;
};

struct sampling {
	struct sink sink;
	struct recorder *recorder;
	struct window *window;
	struct sample_totals *totals;
	int64_t epoch_offset_ns;
	int64_t lag_ns; /* from a time until a flush brings all of its samples */

	struct recent_threads recent;
	struct cpu_budget cpu_budget;
	int64_t stepped_ns,
		flushed_ns; /* the last step, and the one that the last flush followed */
};

/* Borrows the window and the totals. Fails as recorder_resume() does. */
int sampling_create(const struct pids *pids, const struct serve_settings *settings,
		    struct window *window, struct sample_totals *totals, struct sampling **out,
		    struct error *err);
/* Gives the window the last samples. Accepts NULL. */
void sampling_destroy(struct sampling *sampling);

/* When the next step is due, by the monotonic clock. */
int64_t sampling_deadline(const struct sampling *sampling);
/* Samples, if that is due. */
void sampling_step(struct sampling *sampling);
/* Gives the window what is known, without waiting for the next second. */
void sampling_flush(struct sampling *sampling);
/* By the clock of its samples, which a step of the system's clock does not move. */
int64_t sampling_now(const struct sampling *sampling);
/* The time up to which the window has all samples. */
int64_t sampling_complete_ns(const struct sampling *sampling);
