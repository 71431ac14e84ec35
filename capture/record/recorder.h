/*
 * Samples processes continuously, on the CPU and off it. The caller drives it, from one thread:
 *
 *     recorder_create(), recorder_resume(),
 *     until done: sleep until recorder_deadline(), recorder_step()
 *     recorder_pause(), recorder_destroy()
 *
 * A weight counts periods of origin.period_ns. A late step costs detail, never weight. Samples
 * reach the sink about once a second, in time order for each thread, and then it is flushed.
 * Memory stays flat if the sink can forget its ids (samples/generation.h).
 */
#pragma once

#include "capture/process/find.h"
#include "capture/record/recorder_options.h"
#include "samples/sample.h"

struct recorder_stats {
	uint64_t weight, truncated, unread; /* of what has reached the sink */
	uint64_t lost;			    /* records that the kernel had no room for */
	uint64_t stops;			    /* only where perf is not allowed */
	int64_t longest_stop_ns;
	int64_t resumed_ns; /* when time last began to count, by the monotonic clock */
	uint32_t threads;   /* that are alive */
	uint32_t slowdown;  /* the rate is now hz divided by this */
};

struct recorder;

/* It begins paused. Sets the profile's origin. Borrows the profile and the sink. */
struct recorder *recorder_create(const struct pids *pids, const struct recorder_options *options,
				 struct profile *profile, struct sink *sink);
/* Accepts NULL. Adds nothing to the sink: pause it first. */
void recorder_destroy(struct recorder *recorder);

/* Starts sampling, if it is paused. Fails if no target can be read: -ESRCH if all have exited. */
int recorder_resume(struct recorder *recorder, struct error *err);
/* Hands all samples to the sink, and leaves the targets alone at no cost until it is resumed. */
void recorder_pause(struct recorder *recorder);
/* Time after this moment of the monotonic clock does not count, even if the pause comes late. */
void recorder_set_end(struct recorder *recorder, int64_t end_ns);

/* When the next step is due, by the monotonic clock. INT64_MAX while it is paused. */
int64_t recorder_deadline(const struct recorder *recorder);
/*
 * Does what is due, if anything. The first stacks of a large program can take seconds to name;
 * sampling goes on meanwhile.
 */
void recorder_step(struct recorder *recorder);
/* Hands the sink all that is known by now, without waiting for the next second. */
void recorder_flush(struct recorder *recorder);

struct recorder_stats recorder_stats(const struct recorder *recorder);
