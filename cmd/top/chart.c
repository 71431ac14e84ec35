#include "cmd/top/chart.h"

#include "base/clock.h"

#define SCALE_WIDTH 6 /* a number and the axis */

/* The middle of a cell decides. Any load at all shows in the lowest row, as its largest kind. */
static char mark_at(const struct load *load, size_t row, double threads_a_row)
{
	double level = ((double)row + 0.5) * threads_a_row, below = 0;
	enum activity largest = 0;

	for (enum activity kind = 0; kind < ACTIVE_KINDS; kind++) {
		below += load->by_kind[kind];
		if (below > level)
			return ACTIVITY_MARKS[kind];
		largest = load->by_kind[kind] > load->by_kind[largest] ? kind : largest;
	}
	return (char)(row == 0 && load->total >= threads_a_row / 10 ? ACTIVITY_MARKS[largest]
								    : ' ');
}

static void add_legend(const struct chart *chart, struct picture *picture)
{
	struct load load = history_mean(chart->history, chart->marked_from, chart->marked_to);

	buf_format(&picture->screen.line, "%*s", SCALE_WIDTH, "");
	for (enum activity kind = 0; kind < ACTIVE_KINDS; kind++)
		buf_format(&picture->screen.line, "%s%c %s %.1f", kind ? "   " : "",
			   ACTIVITY_MARKS[kind], activity_name(kind), load.by_kind[kind]);
	picture_end_line(picture, STYLE_MARKS);
}

static void add_axis(const struct chart *chart, int64_t from, int64_t step, size_t width,
		     struct picture *picture)
{
	struct buf *line = &picture->screen.line;
	AUTO_FREE char *reach =
		must_format(" %s ago ", duration_format((chart->now - from) * NS_PER_S).text);

	buf_format(line, "%*s", SCALE_WIDTH, "0+");
	for (size_t column = 0; column < width; column++, from += step) {
		bool is_marked = from < chart->marked_to && from + step > chart->marked_from;

		buf_add_char(line, (char)(is_marked		   ? '^'
					  : column < strlen(reach) ? reach[column]
								   : '-'));
	}
	picture_end_line(picture, STYLE_PLAIN);
}

int64_t chart_draw(const struct chart *chart, struct picture *picture)
{
	size_t width = picture->screen.columns - SCALE_WIDTH;
	int64_t known = chart->now - chart->history->first;
	/* Columns keep their seconds as time goes on, or the bars would flicker. */
	int64_t step = known / (int64_t)width + 1;
	int64_t from = ((chart->now + step - 1) / step - (int64_t)width) * step;
	AUTO_FREE struct load *columns = must_alloc(width, sizeof(*columns));
	size_t top = 1;

	for (size_t i = 0; i < width; i++) {
		int64_t second = from + (int64_t)i * step;

		columns[i] = history_mean(chart->history, second, MIN(second + step, chart->now));
		top = MAX(top, (size_t)(columns[i].total + 0.95));
	}
	for (size_t row = chart->height; row-- > 0;) {
		struct buf *line = &picture->screen.line;

		if (row + 1 == chart->height)
			buf_format(line, "%*zu|", SCALE_WIDTH - 1, top);
		else
			buf_format(line, "%*s", SCALE_WIDTH, "|");
		for (size_t i = 0; i < width; i++)
			buf_add_char(line, mark_at(&columns[i], row,
						   (double)top / (double)chart->height));
		while (line->data[line->len - 1] == ' ')
			buf_truncate(line, line->len - 1);
		picture_end_line(picture, STYLE_MARKS);
	}
	add_axis(chart, from, step, width, picture);
	add_legend(chart, picture);
	return step;
}
