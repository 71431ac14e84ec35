/* `-f statements`: for each statement, its mean active threads and their shares by kind of wait. */
#include <inttypes.h>

#include "base/clock.h"
#include "summarize/extent.h"
#include "summarize/load_table.h"
#include "summarize/report/report.h"

struct ranking {
	struct report report;
	struct sink sink;
	struct profile *profile;
	const struct report_options *options;
	struct output *out;
	struct load_table table;
	bool knows_sessions;
};

static void add(struct sink *sink, const struct sample *sample)
{
	struct ranking *r = CONTAINER_OF(sink, struct ranking, sink);
	enum activity kind = sample_activity(r->profile, r->options->rules, sample);

	r->knows_sessions |= sample->query || sample->connection_id;
	if (kind != ACTIVITY_IDLE)
		load_table_add(&r->table, r->profile, statement_row_name(r->profile, sample), kind,
			       (double)sample->weight);
}

static int finish(struct report *report, struct error *err)
{
	struct ranking *r = CONTAINER_OF(report, struct ranking, report);
	const struct extent *extent = r->options->extent;
	struct load_table *table = &r->table;
	struct buf *text = &r->out->buf;

	if (!r->knows_sessions)
		return error_set(
			err, ENODATA,
			"no sample names a connection or a statement: the server had no client, or they were taken without --queries");
	if (!extent || extent_threads(extent, 1) <= 0)
		return error_set(
			err, EINVAL,
			"-f statements needs either snapshots, or recordings of one rate; try --group-by query");

	double one_thread = 1 / extent_threads(extent, 1);

	buf_format(text, "%.2f threads were active, on average over ",
		   table->all.total / one_thread);
	extent_describe(extent, text);
	buf_add_text(text, ".\n");
	add_load_headings(text);
	buf_add_text(text, "statement\n");
	load_table_sort(table, ACTIVE_KINDS);
	VEC_FOR_EACH (row, &table->rows) {
		add_load_columns(text, &row->load, one_thread);
		buf_add_printable(text, row->name);
		buf_add_char(text, '\n');
		output_drain(r->out);
	}
	return 0;
}

static void destroy(struct report *report)
{
	struct ranking *r = CONTAINER_OF(report, struct ranking, report);

	load_table_deinit(&r->table);
	free(r);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	struct ranking *r = must_alloc(1, sizeof(*r));

	*r = (struct ranking){
		.report = { .sink = &r->sink, .finish = finish, .destroy = destroy },
		.sink = { .add = add },
		.profile = profile,
		.options = options,
		.out = out,
	};
	return &r->report;
}

const struct report_format statements_format = {
	.name = "statements",
	.default_style = FRAMES_FUNCTION,
	.needs_thread_details = true,
	.needs_queries = true,
	.create = create,
};
