#include "summarize/report/tally_report.h"

#include <inttypes.h>
#include <stdio.h>

#define MIN_WEIGHT_WIDTH 7

struct tally_report {
	struct report report;
	struct sink sink;
	struct output *out;
	tally_writer *write;
	struct tally tally;
};

static void add(struct sink *sink, const struct sample *sample)
{
	tally_add(&CONTAINER_OF(sink, struct tally_report, sink)->tally, sample);
}

static int finish(struct report *report, struct error *err)
{
	struct tally_report *r = CONTAINER_OF(report, struct tally_report, report);

	r->write(&r->tally, r->out);
	return 0;
}

static void destroy(struct report *report)
{
	struct tally_report *r = CONTAINER_OF(report, struct tally_report, report);

	tally_deinit(&r->tally);
	free(r);
}

struct report *tally_report_create(struct profile *profile, const struct report_options *options,
				   struct output *out, tally_writer *write)
{
	struct tally_report *r = must_alloc(1, sizeof(*r));

	*r = (struct tally_report){
		.report = { .sink = &r->sink, .finish = finish, .destroy = destroy },
		.sink = { .add = add },
		.out = out,
		.write = write
	};
	tally_init(&r->tally, profile, options->style, false);
	return &r->report;
}

static int weight_width(const struct tally *tally)
{
	int digits = snprintf(NULL, 0, "%" PRIu64, tally->total_weight);

	return MAX(digits, MIN_WEIGHT_WIDTH);
}

void add_weight_columns(struct buf *text, const struct tally *tally, uint64_t weight)
{
	buf_format(text, "%*" PRIu64 " %5.1f%% ", weight_width(tally), weight,
		   100.0 * (double)weight / (double)MAX(tally->total_weight, 1));
}

void add_weight_headings(struct buf *text, const struct tally *tally, const char *title)
{
	buf_format(text, "%*s %6s ", weight_width(tally), title, "%");
}

void add_frame_heading(struct buf *text, const struct tally *tally)
{
	bool is_time = tally->labeler.profile->origin.unit == UNIT_MICROSECONDS;

	buf_format(text, " frame (weights are %s)\n", is_time ? "microseconds" : "samples");
}
