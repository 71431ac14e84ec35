/* What a text format gives to the importer, and what it gets from it. */
#pragma once

#include "base/buf.h"
#include "samples/import/import.h"
#include "samples/import/lines.h"
#include "samples/import/stack_builder.h"

/* The state of one input. */
struct reader {
	const struct import *import;
	struct lines lines;
	struct stack_builder builder;
	struct origin origin; /* of the samples that are waiting */

	/* A snapshot's time is written after it, so its samples wait here. */
	VEC(struct sample) waiting;
	uint64_t sample_count;
	bool in_snapshot;

	uint64_t unreadable_count, first_unreadable_number;
	struct buf first_unreadable;
};

struct format {
	const char *name; /* for people */
	/* Whether this line, from the beginning of an input, is a sure sign of the format. */
	bool (*recognizes)(struct slice line);
	/* Reads all the lines. */
	int (*read)(struct reader *r, struct error *err);
};

/* A format that is not lines of text. It may come compressed as a whole, too. */
struct binary_format {
	const char *name; /* for people */
	/* `head` is the first BINARY_HEAD_LEN bytes or more, unless the input is shorter. */
	bool (*recognizes)(struct slice head);
	/* Reads from the first byte on. The caller puts `name` before the error's message. */
	int (*read)(const struct import *import, struct input *input, const char *name,
		    struct error *err);
};

#define BINARY_HEAD_LEN 64

extern const struct format gdb_format;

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
