/* Takes the snapshots of `why` while threads wait, and keeps them for as long as the samples. */
#pragma once

#include "cmd/serve/chains.h"
#include "summarize/brief/screen.h"

struct verdict {
	int64_t time_ns;
	struct buf bytes; /* a .pmp file */
	bool is_stall;
};

/* Set the first field and zero the rest. */
struct verdicts {
	struct chain_source source;
	VEC(struct verdict) list; /* oldest first */
	size_t size;

	struct saved_chains reading;
	int64_t reading_time_ns;
	int64_t started_ns, rested_ns; /* monotonic: the last reading, and the earliest next one */
	double waiting_threads;	       /* as that one began */
	unsigned calm_readings;	       /* in a row */
};

void verdicts_deinit(struct verdicts *verdicts);
/*
 * Starts a reading if one is due. That is never while no thread waits, unless `is_wanted`, and
 * ever more seldom while the waits turn out to be no stall.
 */
void verdicts_consider(struct verdicts *verdicts, int64_t now_ns, double waiting_threads,
		       bool is_wanted);
/* Whether a new one has come. */
bool verdicts_poll(struct verdicts *verdicts);
void verdicts_drop_before(struct verdicts *verdicts, int64_t time_ns);

/* The last one that was taken by that time, or NULL. */
const struct verdict *verdicts_at(const struct verdicts *verdicts, int64_t time_ns);
/* Adds its clock time and its cause as one paragraph, or else all that `why` says of the waits. */
void verdict_add_cause(const struct verdicts *verdicts, const struct verdict *verdict,
		       struct screen *screen);
void verdict_add_chains(const struct verdicts *verdicts, const struct verdict *verdict,
			struct screen *screen);
