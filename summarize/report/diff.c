/* Reports that compare two profiles by shares and by threads, so that their lengths may differ. */
#include <inttypes.h>

#include "base/clock.h"
#include "summarize/extent.h"
#include "summarize/report/report.h"
#include "summarize/report/svg.h"
#include "summarize/rules/rules.h"
#include "summarize/tally.h"

/* Less would be shown as no change. */
#define LEAST_THREADS 0.005

enum diff_side { DIFF_BEFORE, DIFF_AFTER };

struct diff_weights {
	uint64_t of[2]; /* by side */
};

struct statement_row {
	string_id query;
	struct diff_weights weights;
};

/* What a table is sorted by, and shows. */
enum measure { BY_SHARE, BY_THREADS };

struct diff {
	struct report report;
	struct sink sink; /* adds to `side` */
	enum diff_side side;
	const struct report_options *options;
	struct output *out;
	struct tally tally;
	VEC(struct diff_weights) by_row;
	struct diff_weights total, idle, with_connection;
	VEC(struct statement_row) statements;
	struct map statement_plus_one; /* by query */
	struct extent extents[2];
};

struct change {
	struct labels labels;
	struct diff_weights weights;
	size_t last_row_plus_one; /* that counted, so that recursion counts once */
	double threads_apart;
};

struct changes {
	VEC(struct change) list;
};

static void add_weight(const struct diff *diff, struct diff_weights *weights,
		       const struct sample *sample)
{
	weights->of[diff->side] = saturating_sum(weights->of[diff->side], sample->weight);
}

static void count_statement(struct diff *diff, const struct sample *sample)
{
	uint64_t *plus_one = map_slot(&diff->statement_plus_one, sample->query);

	if (!*plus_one) {
		VEC_PUSH(&diff->statements, { .query = sample->query });
		*plus_one = diff->statements.len;
	}
	add_weight(diff, &diff->statements.items[*plus_one - 1].weights, sample);
}

static void add(struct sink *sink, const struct sample *sample)
{
	struct diff *diff = CONTAINER_OF(sink, struct diff, sink);
	struct rules *rules = diff->options->rules;
	uint32_t row = tally_add(&diff->tally, sample);

	add_weight(diff, VEC_SLOT(&diff->by_row, row), sample);
	add_weight(diff, &diff->total, sample);
	if (rules && rules_idleness(rules, sample) != NOT_IDLE)
		add_weight(diff, &diff->idle, sample);
	if (sample->query || sample->connection_id)
		add_weight(diff, &diff->with_connection, sample);
	if (sample->query)
		count_statement(diff, sample);
}

static void end_input(struct report *report)
{
	struct diff *diff = CONTAINER_OF(report, struct diff, report);

	if (diff->options->extent)
		diff->extents[diff->side] = *diff->options->extent;
}

static void start_after(struct report *report)
{
	CONTAINER_OF(report, struct diff, report)->side = DIFF_AFTER;
}

static void destroy(struct report *report)
{
	struct diff *diff = CONTAINER_OF(report, struct diff, report);

	tally_deinit(&diff->tally);
	VEC_FREE(&diff->by_row);
	VEC_FREE(&diff->statements);
	map_deinit(&diff->statement_plus_one);
	free(diff);
}

static double share(const struct diff *diff, const struct diff_weights *weights,
		    enum diff_side side)
{
	return (double)weights->of[side] / MAX(diff->total.of[side], 1);
}

static double threads(const struct diff *diff, const struct diff_weights *weights,
		      enum diff_side side)
{
	return extent_threads(&diff->extents[side], weights->of[side]);
}

/* Between two single snapshots, the counts of samples say it all. */
static bool knows_threads(const struct diff *diff)
{
	return threads(diff, &diff->total, DIFF_BEFORE) > 0 &&
	       threads(diff, &diff->total, DIFF_AFTER) > 0 &&
	       (diff->extents[DIFF_BEFORE].snapshots != 1 ||
		diff->extents[DIFF_AFTER].snapshots != 1);
}

/* How far the shares are apart, times both totals: exact, so that ties are ties. */
static unsigned __int128 distance(const struct diff *diff, const struct change *change)
{
	unsigned __int128 before = change->weights.of[DIFF_BEFORE];
	unsigned __int128 after = change->weights.of[DIFF_AFTER];

	before *= diff->total.of[DIFF_AFTER];
	after *= diff->total.of[DIFF_BEFORE];
	return MAX(before, after) - MIN(before, after);
}

static int compare_changes(const void *a, const void *b, void *context)
{
	const struct diff *diff = context;
	const struct profile *profile = diff->tally.labeler.profile;
	const struct change *one = a, *other = b;
	int order = COMPARE(other->threads_apart, one->threads_apart)
			    ?: COMPARE(distance(diff, other), distance(diff, one));

	for (size_t i = 0; !order && i < MIN(one->labels.len, other->labels.len); i++)
		if (one->labels.items[i] != other->labels.items[i])
			order = strcmp(profile_text(profile, one->labels.items[i]),
				       profile_text(profile, other->labels.items[i]));
	return order ? order : COMPARE(one->labels.len, other->labels.len);
}

/* Only the innermost `depth` frames of each stack count. */
static struct changes function_changes(const struct diff *diff, size_t depth)
{
	struct changes changes = { 0 };
	VEC(uint32_t) index_plus_one_by_label = { 0 };

	for (size_t row = 0; row < diff->by_row.len; row++) {
		struct labels labels = diff->tally.rows.items[row].labels;

		for (size_t i = 0; i < MIN(labels.len, depth); i++) {
			uint32_t *index_plus_one =
				VEC_SLOT(&index_plus_one_by_label, labels.items[i]);

			if (!*index_plus_one)
				*index_plus_one = changes.list.len + 1;

			struct change *change = VEC_SLOT(&changes.list, *index_plus_one - 1);

			if (change->last_row_plus_one == row + 1)
				continue;
			change->last_row_plus_one = row + 1;
			change->labels = (struct labels){ .items = &labels.items[i], .len = 1 };
			for (int side = DIFF_BEFORE; side <= DIFF_AFTER; side++)
				change->weights.of[side] = saturating_sum(
					change->weights.of[side], diff->by_row.items[row].of[side]);
		}
	}
	VEC_FREE(&index_plus_one_by_label);
	return changes;
}

static struct changes stack_changes(const struct diff *diff)
{
	struct changes changes = { 0 };

	for (size_t row = 0; row < diff->by_row.len; row++)
		VEC_PUSH(&changes.list, { .labels = diff->tally.rows.items[row].labels,
					  .weights = diff->by_row.items[row] });
	return changes;
}

static struct changes statement_changes(const struct diff *diff)
{
	struct changes changes = { 0 };

	VEC_FOR_EACH (row, &diff->statements)
		VEC_PUSH(&changes.list,
			 { .labels = { .items = &row->query, .len = 1 }, .weights = row->weights });
	return changes;
}

static double amount(const struct diff *diff, const struct change *change, enum measure measure,
		     enum diff_side side)
{
	return measure == BY_THREADS ? threads(diff, &change->weights, side)
				     : 100 * share(diff, &change->weights, side);
}

static void add_change(const struct diff *diff, const struct change *change, enum measure measure,
		       struct buf *text)
{
	double before = amount(diff, change, measure, DIFF_BEFORE);
	double after = amount(diff, change, measure, DIFF_AFTER);

	if (measure == BY_THREADS)
		buf_format(text, "%+7.2f %7.2f %7.2f  ", after - before, before, after);
	else
		buf_format(text, "%+7.2f %6.2f%% %6.2f%%  ", after - before, before, after);
	for (size_t i = 0; i < change->labels.len; i++) {
		buf_add_text(text, i ? "," : "");
		buf_add_printable(
			text, profile_string(diff->tally.labeler.profile, change->labels.items[i]));
	}
	buf_add_char(text, '\n');
}

/* Frees the changes. */
static void write_table(struct diff *diff, const char *title, enum measure measure,
			struct changes changes)
{
	uint32_t limit = diff->options->top;
	struct output *out = diff->out;
	size_t count = 0;

	VEC_FOR_EACH (change, &changes.list) {
		double growth = amount(diff, change, measure, DIFF_AFTER) -
				amount(diff, change, measure, DIFF_BEFORE);

		if (measure == BY_THREADS)
			change->threads_apart = MAX(growth, -growth);
		if (measure == BY_THREADS ? change->threads_apart >= LEAST_THREADS
					  : distance(diff, change) > 0)
			changes.list.items[count++] = *change;
	}
	buf_format(&out->buf, "\n change  before   after  %s\n", title);
	if (count)
		qsort_r(changes.list.items, count, sizeof(struct change), compare_changes, diff);
	else
		buf_add_text(&out->buf, "(no change)\n");
	for (size_t i = 0; i < count && (!limit || i < limit); i++) {
		add_change(diff, &changes.list.items[i], measure, &out->buf);
		output_drain(out);
	}
	if (limit && count > limit)
		buf_format(&out->buf, "(%zu more)\n", count - limit);
	VEC_FREE(&changes.list);
}

static void add_load(const struct diff *diff, struct buf *text)
{
	for (int side = DIFF_BEFORE; side <= DIFF_AFTER; side++) {
		const struct extent *extent = &diff->extents[side];
		double all = threads(diff, &diff->total, side);

		buf_format(text, "load %s %.2f active of %.2f threads, over ",
			   side == DIFF_BEFORE ? "before:" : "after: ",
			   all - threads(diff, &diff->idle, side), all);
		extent_describe(extent, text);
		buf_add_char(text, '\n');
	}
}

static void add_notes(const struct diff *diff, struct buf *text)
{
	double idle_before = share(diff, &diff->idle, DIFF_BEFORE);
	double idle_after = share(diff, &diff->idle, DIFF_AFTER);
	bool before_has_any = diff->with_connection.of[DIFF_BEFORE];

	if (MAX(idle_before, idle_after) > 0.5)
		buf_format(
			text,
			"note: idle threads are %.0f%% of before and %.0f%% of after; --no-idle leaves them out\n",
			100 * idle_before, 100 * idle_after);
	if (diff->statements.len && before_has_any != (diff->with_connection.of[DIFF_AFTER] > 0))
		buf_format(
			text,
			"note: no connection is among the samples of %s, as without --queries, so statements are not compared\n",
			before_has_any ? "after" : "before");
}

static int write_text(struct report *report, struct error *err)
{
	struct diff *diff = CONTAINER_OF(report, struct diff, report);
	struct output *out = diff->out;
	bool is_time = diff->tally.labeler.profile->origin.unit == UNIT_MICROSECONDS;
	bool has_threads = !is_time && knows_threads(diff);
	bool has_statements = diff->statements.len && diff->with_connection.of[DIFF_BEFORE] &&
			      diff->with_connection.of[DIFF_AFTER];

	for (int side = DIFF_BEFORE; side <= DIFF_AFTER; side++) {
		uint64_t total = diff->total.of[side];

		buf_add_text(&out->buf, side == DIFF_BEFORE ? "before: " : "after:  ");
		buf_add_printable(&out->buf, slice_of(diff->options->compared_names[side]));
		buf_format(&out->buf, ", %" PRIu64 " %s%s\n", total,
			   is_time ? "microsecond" : "sample", total == 1 ? "" : "s");
	}
	if (has_threads)
		add_load(diff, &out->buf);
	add_notes(diff, &out->buf);
	if (has_statements && has_threads)
		write_table(diff, "statement, in threads", BY_THREADS, statement_changes(diff));
	if (has_statements)
		write_table(diff, "statement", BY_SHARE, statement_changes(diff));
	write_table(diff, "function, in itself", BY_SHARE, function_changes(diff, 1));
	write_table(diff, "function, with what it calls", BY_SHARE,
		    function_changes(diff, SIZE_MAX));
	write_table(diff, "stack, innermost first", BY_SHARE, stack_changes(diff));
	if (has_threads)
		write_table(diff, "function, with what it calls, in threads", BY_THREADS,
			    function_changes(diff, SIZE_MAX));
	return 0;
}

static int write_svg(struct report *report, struct error *err)
{
	const struct diff *diff = CONTAINER_OF(report, struct diff, report);
	size_t count = diff->by_row.len;
	AUTO_FREE struct svg_stack *stacks = must_alloc(count + 1, sizeof(*stacks));
	AUTO_FREE char *title = must_format("%s → %s", diff->options->compared_names[DIFF_BEFORE],
					    diff->options->compared_names[DIFF_AFTER]);

	for (size_t row = 0; row < count; row++) {
		double before = share(diff, &diff->by_row.items[row], DIFF_BEFORE);
		double after = share(diff, &diff->by_row.items[row], DIFF_AFTER);

		stacks[row] = (struct svg_stack){
			.labels = diff->tally.rows.items[row].labels,
			.amounts = { .width = before + after, .before = before, .after = after }
		};
	}
	svg_write(&(struct svg_graph){ .profile = diff->tally.labeler.profile,
				       .title = title,
				       .is_comparison = true,
				       .stacks = stacks,
				       .stack_count = count },
		  diff->out);
	return 0;
}

struct report *diff_create_text(struct profile *profile, const struct report_options *options,
				struct output *out)
{
	struct diff *diff = must_alloc(1, sizeof(*diff));

	*diff = (struct diff){
		.report = { .sink = &diff->sink,
			    .finish = write_text,
			    .destroy = destroy,
			    .start_after = start_after,
			    .end_input = end_input },
		.sink.add = add,
		.options = options,
		.out = out,
	};
	tally_init(&diff->tally, profile, options->style, false);
	return &diff->report;
}

struct report *diff_create_svg(struct profile *profile, const struct report_options *options,
			       struct output *out)
{
	struct report *report = diff_create_text(profile, options, out);

	report->finish = write_svg;
	return report;
}
