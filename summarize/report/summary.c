/* `-f summary`: pt-pmp's output, one line for each distinct stack. */
#include <inttypes.h>
#include <langinfo.h>
#include <locale.h>

#include "base/clock.h"
#include "summarize/report/report.h"
#include "summarize/statements.h"
#include "summarize/tally.h"

struct summary {
	struct report report;
	struct sink sink;
	const struct report_options *options;
	struct output *out;
	struct tally tally;
	struct statements statements; /* under each row's example */
};

/* A row's labels as one text, produced piece by piece: whole lines could take gigabytes. */
struct line_reader {
	const struct profile *profile;
	struct labels rest;
	const char *at;
};

static int next_byte(struct line_reader *line)
{
	if (*line->at)
		return (uint8_t)*line->at++;
	if (!line->rest.len)
		return -1;
	line->at = profile_text(line->profile, *line->rest.items++);
	line->rest.len--;
	return ',';
}

/* Largest first; ties in descending byte order, as `sort -rn` leaves them. */
static int compare_rows(const void *a, const void *b, void *profile)
{
	const struct tally_row *first = a, *second = b;
	struct line_reader one = { .profile = profile, .rest = first->labels, .at = "" },
			   other = { .profile = profile, .rest = second->labels, .at = "" };

	if (first->weight != second->weight)
		return COMPARE(second->weight, first->weight);
	while (one.rest.len && other.rest.len && *one.rest.items == *other.rest.items) {
		one.rest = (struct labels){ .items = one.rest.items + 1, .len = one.rest.len - 1 };
		other.rest =
			(struct labels){ .items = other.rest.items + 1, .len = other.rest.len - 1 };
	}
	for (;;) {
		int byte = next_byte(&one), other_byte = next_byte(&other);

		if (byte != other_byte || byte < 0)
			return COMPARE(other_byte, byte);
	}
}

/* As date(1) prints it in the user's locale. */
static void add_date_line(struct buf *text, int64_t time_ns)
{
	time_t seconds = time_ns / NS_PER_S;
	locale_t locale = newlocale(LC_TIME_MASK, "", (locale_t)0);
	char line[256];
	struct tm local;

	if (!locale)
		locale = newlocale(LC_TIME_MASK, "C", (locale_t)0);
	if (!locale)
		out_of_memory();
	localtime_r(&seconds, &local);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	buf_add(text, line,
		strftime_l(line, sizeof(line), nl_langinfo_l(_DATE_FMT, locale), &local, locale));
#pragma GCC diagnostic pop
	buf_add_char(text, '\n');
	freelocale(locale);
}

static void add_row(struct buf *text, const struct profile *profile, struct tally_row *row)
{
	buf_format(text, "%7" PRIu64 " ", row->weight);
	for (size_t i = 0; i < row->labels.len; i++) {
		if (i)
			buf_add_char(text, ',');
		buf_add_printable(text, profile_string(profile, row->labels.items[i]));
	}
	buf_add_char(text, '\n');
	if (!row->tids.len)
		return;
	tally_sort_tids(row);
	buf_add_text(text, "        tids:");
	VEC_FOR_EACH (tid, &row->tids)
		buf_format(text, " %d", *tid);
	buf_add_char(text, '\n');
}

static int finish(struct report *report, struct error *err)
{
	struct summary *summary = CONTAINER_OF(report, struct summary, report);
	struct tally *tally = &summary->tally;

	if (summary->options->live_time_ns)
		add_date_line(&summary->out->buf, summary->options->live_time_ns);
	if (tally->rows.len)
		qsort_r(tally->rows.items, tally->rows.len, sizeof(*tally->rows.items),
			compare_rows, tally->labeler.profile);
	VEC_FOR_EACH (row, &tally->rows) {
		add_row(&summary->out->buf, tally->labeler.profile, row);
		statements_write(&summary->statements, tally->labeler.profile, row->example,
				 &summary->out->buf);
		output_drain(summary->out);
	}
	return 0;
}

static void add(struct sink *sink, const struct sample *sample)
{
	struct summary *summary = CONTAINER_OF(sink, struct summary, sink);
	uint32_t row = tally_add(&summary->tally, sample);

	if (sample->query || sample->connection_id)
		statements_add(&summary->statements, summary->tally.rows.items[row].example,
			       sample);
}

static void destroy(struct report *report)
{
	struct summary *summary = CONTAINER_OF(report, struct summary, report);

	tally_deinit(&summary->tally);
	statements_deinit(&summary->statements);
	free(summary);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	struct summary *summary = must_alloc(1, sizeof(*summary));

	*summary = (struct summary){
		.report = { .sink = &summary->sink, .finish = finish, .destroy = destroy },
		.sink = { .add = add },
		.options = options,
		.out = out
	};
	tally_init(&summary->tally, profile, options->style, options->show_tids);
	return &summary->report;
}

const struct report_format summary_format = {
	.name = "summary",
	.default_style = FRAMES_LINE,
	.suggests_brief = true,
	.create = create,
	.create_comparison = diff_create_text,
};
