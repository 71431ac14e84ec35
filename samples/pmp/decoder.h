/* Turns the records of one run into samples and events. */
#pragma once

#include "samples/pmp/records.h"
#include "samples/sample.h"

/* Set the first two fields and zero the rest. */
struct run_decoder {
	struct profile *profile;
	struct sink *sink;
	uint64_t item_count; /* samples and events passed on */

	VEC(uint32_t) ids[LAST_DEFINITION + 1]; /* in the profile, by number less one */
	struct origin origin;
	uint64_t last_time;
	VEC(struct sample_columns) last_by_thread;
	VEC(frame_id) frames;
	VEC(struct event_field) fields;
};

void run_decoder_deinit(struct run_decoder *d);
/*
 * Takes the records of the run's next chunk. After a failure the run cannot go on: -EBADMSG for
 * a malformed record, -EINVAL for a unit that differs from that of the profile so far.
 */
int run_decoder_read(struct run_decoder *d, struct slice records, struct error *err);
