/* What a text format gives to the importer, and what it gets from it. */
#pragma once

#include "base/buf.h"
#include "samples/import/lines.h"
#include "samples/import/stack_builder.h"
#include "samples/importing.h"

/* The state of one input. */
struct reader {
	const struct import *import;
	const char *name; /* for messages */
	struct lines lines;
	struct stack_builder builder;
	struct origin origin; /* of the samples that are waiting */

	/* A snapshot's time is written after it, so its samples wait here. */
	VEC(struct sample) waiting;
	bool in_snapshot;
	bool too_deep;

	uint64_t unreadable_count, first_unreadable_number;
	struct buf first_unreadable;
	uint64_t gap_count, first_gap_number; /* where the frames' numbers jump */
};

enum likeness {
	UNLIKE,
	POSSIBLE, /* the format allows the line, but prose has such lines too */
	LIKELY,
};

/* Lines come without their indentation. A format is listed in detect.c. */
struct format {
	const char *name; /* for people */
	/* Whether this line is a sure sign of the format. May be NULL. */
	bool (*recognizes)(struct slice line);
	/* Asked of many lines, if none is a sure sign of any format. May be NULL. */
	enum likeness (*resembles)(struct slice line);
	/* Reads all the lines, with reader_next_line(). */
	int (*read)(struct reader *r, struct error *err);
	/* Its lines begin with a time, which is not to be taken for a log's stamp. */
	bool keeps_stamps;
};

extern const struct format thread_dump_format, perf_script_format, bpftrace_format, bcc_format,
	summary_text_format, folded_text_format;

/* A weight that no tool prints, and that keeps sums far from overflow. */
#define MAX_WEIGHT (UINT64_C(1) << 48)

/* False at the end, after a failure, or when the stack being built is too deep. */
static inline bool reader_next_line(struct reader *r, struct slice *line)
{
	r->too_deep |= stack_builder_depth(&r->builder) > MAX_STACK_DEPTH;
	return !r->too_deep && lines_next(&r->lines, line);
}

typedef bool frame_parser(struct profile *p, struct slice text, struct frame *frame);

/* The draft of a frame, by the builder's memo or else by `parse`. NOT_INTERNED if that fails. */
draft_id reader_draft(struct reader *r, struct slice text, frame_parser *parse);
/* Holds the place of a frame that cannot be read: without it a caller would seem to be wrong. */
void reader_push_unknown(struct reader *r);
/* Adds a sample of the stack being built, unless that is too deep or weighs nothing. */
void reader_add_stack(struct reader *r, struct sample sample, enum stack_end end);
/* Counts a line that the format does not read, if it is a frame of another. */
void reader_skip_line(struct reader *r, struct slice line);

/* A sample without a time gets its snapshot's. */
void reader_add_sample(struct reader *r, const struct sample *sample);
void reader_end_snapshot(struct reader *r, int64_t time_ns);
/* Sets where the samples added from now on come from. */
void reader_set_origin(struct reader *r, const struct origin *origin);
/* Passes on the samples that are waiting. */
void reader_flush(struct reader *r, int64_t time_ns);
/* Counts text that looks like a frame but cannot be read, for a warning at the end. */
void reader_count_unreadable(struct reader *r, uint64_t line_number, struct slice text);

/* Reads pt-pmp's "TS NANOSECONDS.SECONDS ...", or the same in the usual order. */
bool parse_ts_line(struct slice line, int64_t *time_ns);
/* Reads SECONDS.FRACTION, of one to nine digits. */
bool parse_seconds(struct slice text, int64_t *time_ns);
