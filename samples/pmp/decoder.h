/* Turns the records of one run into samples and events. */
#pragma once

#include "samples/pmp/records.h"
#include "samples/sample.h"

/* What all runs of a file have taken so far. */
struct decoding_cost {
	uint64_t records;
	uint64_t memory; /* roughly, in bytes */
	uint64_t most_memory;
};

/* Set the first three fields and zero the rest. */
struct run_decoder {
	struct profile *profile;
	struct sink *sink;
	struct decoding_cost *cost;
	uint64_t item_count; /* samples and events passed on */

	VEC(uint32_t) ids[LAST_DEFINITION + 1]; /* in the profile, by number less one */
	struct origin origin;
	uint64_t last_time;
	VEC(struct sample_columns) last_by_thread;
	VEC(frame_id) frames;
	VEC(struct event_field) fields;
	size_t most_fields;
};

void run_decoder_deinit(struct run_decoder *d);
/*
 * Takes the records of the run's next chunk. After a failure the run cannot go on: -EBADMSG for
 * a malformed record, -EINVAL for a unit that differs from that of the profile so far, -EFBIG
 * for too many records or too much memory.
 */
int run_decoder_read(struct run_decoder *d, struct slice records, struct error *err);
