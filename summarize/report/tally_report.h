/* The common part of the formats that need nothing but a tally of all samples. */
#pragma once

#include "summarize/report/report.h"
#include "summarize/tally.h"

typedef void tally_writer(struct tally *tally, struct output *out);

/* A report that calls `write` once, at the end. */
struct report *tally_report_create(struct profile *profile, const struct report_options *options,
				   struct output *out, tally_writer *write);

/* Adds a weight and its share of the total, as two columns, and a blank. */
void add_weight_columns(struct buf *text, const struct tally *tally, uint64_t weight);
/* The headings of those columns. */
void add_weight_headings(struct buf *text, const struct tally *tally, const char *title);
/* Adds the heading of the last column, which names the unit, and ends the line. */
void add_frame_heading(struct buf *text, const struct tally *tally);
