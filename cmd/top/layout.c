#include "cmd/top/layout.h"

#include <inttypes.h>

#include "base/clock.h"
#include "cmd/top/chart.h"
#include "summarize/brief/short_statement.h"

#define MIN_COLUMNS 20
#define MIN_LINES_FOR_CHART 14
#define MAX_CHART_HEIGHT 12
#define MAX_CAUSE_LINES 3
#define MAX_NAME_LINES 3
#define STACK_INDENT 4

struct drawing {
	const struct layout *layout;
	struct view *view;
	struct picture *picture;
	struct buf *line;
	int64_t from;	 /* the table's first second */
	size_t end_line; /* where the table must end */
};

const struct verdict *shown_verdict(const struct monitor *monitor, const struct view *view)
{
	return verdicts_at(&monitor->verdicts,
			   view->is_paused ? history_time_ns(&monitor->history, view->end + 1)
					   : INT64_MAX);
}

static size_t room(const struct drawing *d)
{
	return d->end_line - MIN(d->picture->screen.lines, d->end_line);
}

static double one_thread(const struct drawing *d)
{
	return (double)(MAX(d->view->end - d->from, 1) * NS_PER_S);
}

static void add_note(struct drawing *d, const char *text)
{
	buf_add_text(d->line, text);
	picture_end_line(d->picture, STYLE_PLAIN);
}

/* Copies up to `count` lines, and ends the last with an ellipsis if there are more. */
static void add_first_lines(struct drawing *d, const struct screen *text, size_t count,
			    enum line_style style)
{
	struct slice rest = buf_slice(&text->text);

	for (count = MIN(count, room(d)); count && rest.len; count--) {
		buf_add_slice(d->line, slice_take_until(&rest, '\n'));
		buf_add_text(d->line, count == 1 && rest.len ? " ..." : "");
		picture_end_line(d->picture, style);
	}
}

static void add_scrolled(struct drawing *d, const struct screen *text, const char *filter)
{
	VEC(struct slice) lines = { 0 };
	struct view *view = d->view;

	for (struct slice rest = buf_slice(&text->text); rest.len;) {
		struct slice line = slice_take_until(&rest, '\n');
		AUTO_FREE char *copy = must_strndup(line.ptr, line.len);

		if (strcasestr(copy, filter))
			VEC_PUSH(&lines, line);
	}
	view->page_lines = (int64_t)room(d);
	view->first_line =
		MAX(MIN(view->first_line + view->moves, (int64_t)lines.len - view->page_lines), 0);
	for (size_t i = view->first_line; i < lines.len && room(d); i++) {
		buf_add_slice(d->line, lines.items[i]);
		picture_end_line(d->picture, STYLE_PLAIN);
	}
	VEC_FREE(&lines);
}

static void add_title(struct drawing *d)
{
	const struct monitor *m = d->layout->monitor;
	int64_t end = d->view->end;

	buf_format(d->line, "%s  %s", buf_text(&m->name),
		   clock_time_format(history_time_ns(&m->history, end)).text);
	if (end > d->from)
		buf_format(d->line, "  %.1f active threads over %" PRId64 " s",
			   history_mean(&m->history, d->from, end).total, end - d->from);
	if (!m->sampling)
		buf_add_text(d->line, "  EXITED");
	if (d->view->is_paused)
		buf_format(d->line, "  PAUSED -%" PRId64 " s", m->seconds - end);
	picture_end_line(d->picture, STYLE_STRONG);
}

static void add_chart(struct drawing *d)
{
	const struct chart chart = { .history = &d->layout->monitor->history,
				     .now = d->layout->monitor->seconds,
				     .marked_from = d->from,
				     .marked_to = d->view->end,
				     .height = MIN(d->layout->lines / 4, MAX_CHART_HEIGHT) };

	d->view->column_seconds =
		d->layout->lines < MIN_LINES_FOR_CHART ? 1 : chart_draw(&chart, d->picture);
}

static void add_cause(struct drawing *d)
{
	CLEANUP(screen_deinit) struct screen text = { .columns = d->picture->screen.columns };
	const struct verdict *verdict = shown_verdict(d->layout->monitor, d->view);

	if (!verdict || !verdict->is_stall)
		return;
	verdict_add_cause(&d->layout->monitor->verdicts, verdict, &text);
	add_first_lines(d, &text, MAX_CAUSE_LINES, STYLE_ALERT);
}

static void add_tabs(struct drawing *d)
{
	const struct view *view = d->view;

	for (enum table table = 0; table < TABLE_COUNT; table++)
		buf_format(d->line, table == view->table ? "[%d %s]" : " %d %s ", table + 1,
			   table_names[table]);
	if (view->order != ACTIVE_KINDS && view->table != TABLE_BLOCKERS)
		buf_format(d->line, " by %s", activity_name(view->order));
	if (view->filter.len || view->is_typing) {
		buf_add_text(d->line, " /");
		buf_add_printable(d->line, buf_slice(&view->filter));
		buf_add_text(d->line, view->is_typing ? "_" : "");
	}
	picture_end_line(d->picture, STYLE_STRONG);
}

static void add_blockers(struct drawing *d)
{
	CLEANUP(screen_deinit) struct screen text = { .columns = d->picture->screen.columns };
	const struct verdict *verdict = shown_verdict(d->layout->monitor, d->view);

	if (!verdict) {
		add_note(d, "Who blocks whom had not been read by this time.");
		return;
	}
	verdict_add_chains(&d->layout->monitor->verdicts, verdict, &text);
	add_scrolled(d, &text, buf_text(&d->view->filter));
}

static void add_heading(struct drawing *d, const char *title)
{
	buf_add_char(d->line, ' ');
	add_load_headings(d->line);
	buf_add_text(d->line, title);
	picture_end_line(d->picture, STYLE_BAR);
}

/* Returns the selected row's index. */
static int64_t move_selection(struct view *view, const struct load_table *table)
{
	int64_t at = 0;

	VEC_FOR_EACH (row, &table->rows)
		if (view->is_following && slice_is(row->name, buf_text(&view->selected)))
			at = row - table->rows.items;
	at = MAX(MIN(at + view->moves, (int64_t)table->rows.len - 1), 0);
	view->is_following |= view->moves != 0;
	buf_clear(&view->selected);
	buf_add_slice(&view->selected, table->rows.items[at].name);
	view->first_line = MIN(view->first_line, (int64_t)table->rows.len - view->page_lines);
	view->first_line = MAX(MAX(MIN(view->first_line, at), at - view->page_lines + 1), 0);
	return at;
}

static void add_rows(struct drawing *d, const struct load_table *table)
{
	size_t columns = d->picture->screen.columns;
	size_t name_columns = columns - MIN(LOAD_COLUMNS_WIDTH + 1, columns);

	d->view->page_lines = (int64_t)room(d);

	size_t selected = move_selection(d->view, table);

	for (size_t i = d->view->first_line; i < table->rows.len && room(d); i++) {
		const struct load_row *row = &table->rows.items[i];
		bool is_selected = d->layout->has_keys && i == selected;

		buf_add_char(d->line, is_selected ? '>' : ' ');
		add_load_columns(d->line, &row->load, one_thread(d));
		if (d->view->table == TABLE_STATEMENTS)
			add_short_statement(d->line, row->name, name_columns);
		else
			buf_add_printable(d->line, row->name);
		picture_end_line(d->picture, is_selected ? STYLE_STRONG : STYLE_PLAIN);
	}
}

static void add_stacks(struct drawing *d, const struct load_table *table)
{
	CLEANUP(screen_deinit) struct screen text = { .columns = d->picture->screen.columns };

	VEC_FOR_EACH (row, &table->rows) {
		buf_add_char(&text.line, ' ');
		add_load_columns(&text.line, &row->load, one_thread(d));
		screen_end_line(&text, "");
		screen_add_paragraph(&text, STACK_INDENT, "", row->name);
	}
	add_scrolled(d, &text, "");
}

/* NULL if the table has rows to show. */
static const char *reason_for_no_rows(const struct drawing *d)
{
	const struct rows *rows = d->layout->rows;

	if (d->view->table == TABLE_STATEMENTS && !d->layout->monitor->settings->recorder.queries)
		return "No SQL is read without --queries.";
	if (d->view->end == d->from)
		return "The first second is being sampled.";
	if (rows->table.rows.len)
		return NULL;
	if (d->view->filter.len)
		return "Nothing matches the filter.";
	return d->view->shows_stacks ? "It was not active in this time."
				     : "No thread was active in this time.";
}

static void add_table(struct drawing *d)
{
	static const char *const titles[] = { [TABLE_STATEMENTS] = "statement",
					      [TABLE_FUNCTIONS] = "function",
					      [TABLE_THREADS] = "thread" };
	CLEANUP(screen_deinit) struct screen name = { .columns = d->picture->screen.columns };
	struct monitor *m = d->layout->monitor;
	struct view *view = d->view;
	struct time_interval times = { .from_ns = history_time_ns(&m->history, d->from),
				       .to_ns = history_time_ns(&m->history, view->end) };

	rows_read(d->layout->rows, &m->window, times, view);
	if (view->shows_stacks) {
		screen_add_paragraph(&name, 0, "", buf_slice(&view->selected));
		add_first_lines(d, &name, MAX_NAME_LINES, STYLE_STRONG);
	}
	if (room(d) < 2)
		return;
	add_heading(d, view->shows_stacks ? "stacks, innermost first" : titles[view->table]);

	const char *reason = reason_for_no_rows(d);

	if (reason)
		add_note(d, reason);
	else if (view->shows_stacks)
		add_stacks(d, &d->layout->rows->table);
	else
		add_rows(d, &d->layout->rows->table);
	if (reason && !view->shows_stacks)
		buf_clear(&view->selected);
}

static void add_footer(struct drawing *d)
{
	while (room(d))
		picture_end_line(d->picture, STYLE_PLAIN);
	if (*d->layout->message) {
		buf_add_text(d->line, d->layout->message);
		picture_end_line(d->picture, STYLE_STRONG);
	}
	buf_add_text(d->line, view_key_list(d->view));
	picture_end_line(d->picture, STYLE_BAR);
}

void layout_draw(const struct layout *layout, struct picture *picture)
{
	const struct monitor *m = layout->monitor;
	struct view *view = layout->view;
	size_t footer_lines = layout->has_keys ? 1 + (*layout->message != '\0') : 0;

	view_fit_time(view, m->history.first, m->seconds);
	picture->screen.columns = MAX(layout->columns, MIN_COLUMNS);

	struct drawing d = { .layout = layout,
			     .view = view,
			     .picture = picture,
			     .line = &picture->screen.line,
			     .from = MAX(view->end - view->span, m->history.first),
			     .end_line = layout->lines - MIN(footer_lines, layout->lines) };

	add_title(&d);
	add_chart(&d);
	if (view->table != TABLE_BLOCKERS)
		add_cause(&d);
	if (room(&d))
		add_tabs(&d);
	if (room(&d) && view->table == TABLE_BLOCKERS)
		add_blockers(&d);
	else if (room(&d))
		add_table(&d);
	view->moves = 0;
	if (layout->has_keys)
		add_footer(&d);
}
