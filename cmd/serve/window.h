/*
 * The last minutes of samples, in memory. They are kept as segments in the .pmp format, each with
 * its own definitions, so that they outlive their profile and the oldest can be dropped.
 */
#pragma once

#include "samples/pmp/writer.h"

#define MAX_WINDOW_SIZE (64 * MIB)

/* From the first time up to the second, since the epoch. */
struct time_interval {
	int64_t from_ns, to_ns;
};

static inline int64_t time_overlap_ns(struct time_interval one, struct time_interval other)
{
	return MAX(MIN(one.to_ns, other.to_ns) - MAX(one.from_ns, other.from_ns), 0);
}

struct segment {
	struct buf bytes;
	struct time_interval times;   /* zeroed while it is empty */
	int64_t opened_ns, closed_ns; /* monotonic */
};

struct window {
	struct profile profile;
	struct sink sink; /* takes that profile's ids */
	int64_t reach_ns;
	VEC(struct segment) closed; /* oldest first */
	int64_t newest_ns;	    /* where the last sample ends */

	struct segment open;
	struct output out;
	struct pmp_writer *writer;
};

/* It holds at least the last `reach_ns`, unless that takes more than MAX_WINDOW_SIZE. */
void window_init(struct window *window, int64_t reach_ns);
void window_deinit(struct window *window);
/* Call it when a source has ended, to free the names of its program. The samples stay. */
void window_empty_profile(struct window *window);
size_t window_size(const struct window *window);

/* Adds to the sink what lies in that time, with the ids of another profile. */
int window_read(struct window *window, struct time_interval times, struct profile *profile,
		struct sink *sink, struct error *err);
/* Adds all that the bytes of a .pmp file hold, if anything. */
int read_pmp_bytes(struct slice bytes, struct profile *profile, struct sink *sink,
		   struct error *err);
