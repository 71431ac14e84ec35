/* The two ways to fill a roster's timelines. */
#pragma once

#include "capture/record/recorder.h"
#include "capture/record/roster.h"

struct sampler {
	/*
	 * Takes on every thread of the roster's processes, at the cadence's present rate. It may be
	 * called again, right after a step.
	 */
	int (*attach)(struct sampler *sampler, struct error *err);
	/* Brings the threads up to `now_ns`, which is past. Adds to `lost`. */
	void (*step)(struct sampler *sampler, int64_t now_ns);
	/* Makes each thread's spans up to about the last step's time. */
	void (*advance)(struct sampler *sampler, int64_t now_ns);
	/* Removes a thread that has ended, or whose recording has. */
	void (*remove)(struct roster *roster, struct member *member, int64_t time_ns);
	void (*destroy)(struct sampler *sampler);

	struct roster *roster;
	const struct recorder_options *options;
	int64_t step_ns; /* how often to step, as of the last attach */
	uint64_t lost;
};

/* By perf: it stops no thread, and one that does not run costs nothing. */
int perf_sampler_create(struct roster *roster, const struct recorder_options *options,
			struct sampler **out, struct error *err);
/* By looking at every thread at every step, and stopping those that run, unless that is forbidden.
 */
struct sampler *poll_sampler_create(struct roster *roster, const struct recorder_options *options);
