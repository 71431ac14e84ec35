/* `-f brief`: one screen for a person. Busy and waiting threads first, idle ones last. */
#include <inttypes.h>

#include "base/clock.h"
#include "summarize/brief/count_groups.h"
#include "summarize/brief/row_notes.h"
#include "summarize/brief/screen.h"
#include "summarize/brief/short_statement.h"
#include "summarize/report/report.h"
#include "summarize/tally.h"

#define SCREEN_LINES 23 /* with the cost line and a prompt, 25 */
#define STACK_COLUMN 23
#define DETAIL_COLUMN 10
#define MAX_LISTED_IDS 3

/* Each is tried in turn, until the report fits the screen. */
static const struct detail {
	size_t wait_rows, busy_rows, statements, transactions;
} details[] = { { .wait_rows = 20, .busy_rows = 8, .statements = 5, .transactions = 10 },
		{ .wait_rows = 12, .busy_rows = 5, .statements = 3, .transactions = 5 },
		{ .wait_rows = 8, .busy_rows = 4, .statements = 2, .transactions = 5 },
		{ .wait_rows = 6, .busy_rows = 3, .statements = 1, .transactions = 4 },
		{ .wait_rows = 3, .busy_rows = 2, .statements = 1, .transactions = 3 } };

struct brief {
	struct report report;
	struct sink sink;
	const struct report_options *options;
	struct output *out;
	struct profile *profile;
	struct thread_counts counts;
	struct screen screen;
	const struct detail *detail;
	struct map given_advice;
	struct process_variety processes;
	bool has_waiting_statement;
	bool pools_busy_statements; /* they follow the last busy row, not each one */
};

static bool counts_time(const struct brief *b)
{
	return b->profile->origin.unit == UNIT_MICROSECONDS;
}

static bool is_one(const struct brief *b, uint64_t weight)
{
	return !counts_time(b) && weight == MAX(b->counts.snapshots, 1);
}

static void add_count(struct brief *b, int columns, uint64_t weight)
{
	uint64_t snapshots = MAX(b->counts.snapshots, 1);
	double average = (double)weight / (double)snapshots;
	struct buf *line = &b->screen.line;

	if (counts_time(b))
		buf_format(line, "%*s ", columns,
			   duration_format((int64_t)MIN(weight, INT64_MAX / 1000) * 1000).text);
	else if (weight % snapshots == 0)
		buf_format(line, "%*" PRIu64 " ", columns, weight / snapshots);
	else if (average < 0.1)
		buf_format(line, "%*s ", columns, "<0.1");
	else
		buf_format(line, "%*.1f ", columns, average);
}

static struct duration_text age_of(const struct counted_thread *thread)
{
	return thread->asleep_ns > 0 ? duration_format(thread->asleep_ns)
				     : (struct duration_text){ "" };
}

static pid_t tid_of(const struct brief *b, const struct counted_thread *thread)
{
	return profile_thread(b->profile, thread->key.thread)->tid;
}

static void add_path(struct brief *b, enum thread_category category, uint32_t row)
{
	const struct rollup_node *nodes = b->counts.paths[category].nodes.items;
	uint32_t end = nodes[row].common;
	bool is_shortened = nodes[row].row_weight != nodes[end].weight;
	string_id ellipsis = profile_add_text(b->profile, "...");
	VEC(string_id) labels = { 0 };

	if (is_shortened)
		VEC_PUSH(&labels, end ? ellipsis : profile_add_text(b->profile, "(other places)"));
	for (uint32_t node = end; node; node = nodes[node].parent)
		VEC_PUSH(&labels, nodes[node].step);
	for (size_t i = 0; i < labels.len && b->screen.line.len < 4 * b->screen.columns; i++) {
		string_id label = labels.items[category == CATEGORY_BUSY ? i : labels.len - 1 - i];

		buf_add_text(&b->screen.line, i ? " < " : "");
		buf_add_printable(&b->screen.line, profile_string(b->profile, label));
	}
	VEC_FREE(&labels);
}

/* "  (connections 7, 9, 8, ...)", oldest first. */
static void list_connections(const struct count_group *group, struct buf *text)
{
	CLEANUP(map_deinit) struct map seen = { 0 };
	CLEANUP(buf_deinit) struct buf ids = { 0 };

	VEC_FOR_EACH (thread, &group->threads) {
		uint64_t id = (*thread)->key.connection_id;

		if (!id || (*map_slot(&seen, id))++)
			continue;
		if (seen.len > MAX_LISTED_IDS) {
			buf_add_text(&ids, ", ...");
			break;
		}
		buf_format(&ids, "%s%" PRIu64, ids.len ? ", " : "", id);
	}
	if (seen.len)
		buf_format(text, "  (connection%s %s)", seen.len > 1 ? "s" : "", buf_text(&ids));
}

static void add_statements(struct brief *b, const struct count_group *row, size_t most)
{
	CLEANUP(count_groups_deinit) struct count_groups statements = count_groups_by_query(row);
	size_t count = 0;
	uint64_t rest = 0;

	VEC_FOR_EACH (statement, &statements.list)
		count += statement->key != 0;
	/* One more takes no more room than saying so. */
	most += count == most + 1;
	count = 0;
	VEC_FOR_EACH (statement, &statements.list) {
		CLEANUP(buf_deinit) struct buf connections = { 0 };

		if (!statement->key)
			continue;
		if (++count > most) {
			rest = saturating_sum(rest, statement->weight);
			continue;
		}
		add_count(b, DETAIL_COLUMN + 3, statement->weight);
		list_connections(statement, &connections);
		add_short_statement(&b->screen.line, profile_string(b->profile, statement->key),
				    b->screen.columns - MIN(b->screen.line.len + connections.len,
							    b->screen.columns));
		screen_end_line(&b->screen, buf_text(&connections));
	}
	if (!rest)
		return;
	add_count(b, DETAIL_COLUMN + 3, rest);
	buf_format(&b->screen.line, "in %zu other statements", count - most);
	screen_end_line(&b->screen, "");
}

static void add_kernel_frames(struct brief *b, const struct count_group *row)
{
	CLEANUP(count_groups_deinit)
	struct count_groups places = count_groups_by_kernel_frames(row);
	size_t count = 0;

	VEC_FOR_EACH (place, &places.list) {
		if (!place->key || ++count > b->detail->statements)
			continue;
		add_count(b, DETAIL_COLUMN + 3, place->weight);
		buf_add_text(&b->screen.line, "in the kernel: ");
		buf_add_printable(&b->screen.line, profile_string(b->profile, place->key));
		screen_end_line(&b->screen, "");
	}
}

/* Only what holds for the whole row, and each text once. */
static void add_advice(struct brief *b, const struct count_group *row)
{
	const char *(*advice_for)(struct rules *, stack_id) =
		row->key >> 32 == CATEGORY_WAITING ? rules_advice_for_sleeper : rules_advice;
	const char *advice = advice_for(b->counts.rules, row->threads.items[0]->example);

	for (size_t i = 1; advice && i < row->threads.len; i++)
		if (row->threads.items[i]->example != row->threads.items[i - 1]->example &&
		    advice_for(b->counts.rules, row->threads.items[i]->example) != advice)
			return;
	if (advice && !(*map_slot(&b->given_advice, (uintptr_t)advice))++)
		screen_add_paragraph(&b->screen, DETAIL_COLUMN, "> ", slice_of(advice));
}

static void add_tids(struct brief *b, const struct count_group *row)
{
	CLEANUP(map_deinit) struct map seen = { 0 };
	CLEANUP(buf_deinit) struct buf tids = { 0 };

	VEC_FOR_EACH (thread, &row->threads) {
		pid_t tid = tid_of(b, *thread);

		if (tid && !(*map_slot(&seen, tid))++)
			buf_format(&tids, "%d ", tid);
	}
	screen_add_paragraph(&b->screen, DETAIL_COLUMN, "tids: ", buf_slice(&tids));
}

static void add_active_row(struct brief *b, const struct count_group *row,
			   enum thread_category category)
{
	static const char *const names[] = { [CATEGORY_BUSY] = "busy",
					     [CATEGORY_DISK] = "disk",
					     [CATEGORY_WAITING] = "waiting",
					     [CATEGORY_STOPPED] = "stopped",
					     [CATEGORY_UNREAD] = "unread" };

	add_count(b, 7, row->weight);
	buf_format(&b->screen.line, "%-7s %-6s ", names[category],
		   age_of(row->threads.items[0]).text);

	CLEANUP(buf_deinit) struct buf note = { 0 };
	const struct buf *line = &b->screen.line;
	size_t path_start = line->len;

	add_path(b, category, (uint32_t)row->key);
	add_row_note(&note, b->profile, row,
		     slice_between(line->data + path_start, line->data + line->len), b->processes);
	/* The note may cut the path short, but not its first name. */
	if (path_start + strcspn(buf_text(&b->screen.line) + path_start, "<") + note.len +
			    strlen("...") >
		    b->screen.columns &&
	    line->len + note.len > b->screen.columns)
		buf_clear(&note);
	screen_end_line(&b->screen, buf_text(&note));
	/* Where lines are short, they are not spent on a wait that is there only now and then. */
	if (b->detail != details && row->weight < b->counts.snapshots / 2)
		return;
	add_kernel_frames(b, row);
	if (category != CATEGORY_BUSY || !b->pools_busy_statements)
		add_statements(b, row, b->detail->statements);
	add_advice(b, row);
}

static void add_identity(struct brief *b, const struct counted_thread *thread)
{
	uint64_t id = thread->key.connection_id;
	pid_t tid = tid_of(b, thread);

	if (id)
		buf_format(&b->screen.line, "connection %" PRIu64 "%s", id, tid ? ", " : "");
	if (tid)
		buf_format(&b->screen.line, "thread %d", tid);
}

/* A connection that has since gone back to work blocks nobody by being idle. */
static bool is_current(const struct brief *b, const struct counted_thread *thread)
{
	return thread->last_snapshot + 1 >= b->counts.snapshots;
}

static bool has_current(const struct brief *b, const struct count_group *row)
{
	VEC_FOR_EACH (thread, &row->threads)
		if (is_current(b, *thread))
			return true;
	return false;
}

static void add_transactions(struct brief *b, const struct count_group *row)
{
	size_t count = 0;

	VEC_FOR_EACH (thread, &row->threads) {
		if (!is_current(b, *thread) || ++count > b->detail->transactions)
			continue;
		buf_format(&b->screen.line, "%16s%-6s ", "", age_of(*thread).text);
		add_identity(b, *thread);
		screen_end_line(&b->screen, "");
	}
	if (count <= b->detail->transactions)
		return;
	buf_format(&b->screen.line, "%*sand %zu more", STACK_COLUMN, "",
		   count - b->detail->transactions);
	screen_end_line(&b->screen, "");
}

static void add_oldest(struct brief *b, const struct count_group *row)
{
	VEC_FOR_EACH (thread, &row->threads) {
		if (!is_current(b, *thread) || (*thread)->asleep_ns <= 0)
			continue;
		buf_format(&b->screen.line, ", oldest %s (", age_of(*thread).text);
		add_identity(b, *thread);
		buf_add_char(&b->screen.line, ')');
		return;
	}
}

static void add_idle_row(struct brief *b, const struct count_group *row,
			 enum thread_category category)
{
	const char *plural = is_one(b, row->weight) ? "" : "s";

	add_count(b, 7, row->weight);
	if (category == CATEGORY_IDLE_BACKGROUND)
		buf_format(&b->screen.line, "idle background thread%s", plural);
	else
		buf_format(&b->screen.line, "idle connection%s", plural);
	if (category == CATEGORY_IDLE_IN_TRANSACTION)
		buf_format(&b->screen.line, " in a transaction, %s",
			   has_current(b, row) ? "oldest first:" : "none in the last snapshot");
	else if (category == CATEGORY_IDLE_CONNECTION)
		add_oldest(b, row);
	screen_end_line(&b->screen, "");
	if (category == CATEGORY_IDLE_IN_TRANSACTION)
		add_transactions(b, row);
	if (category == CATEGORY_IDLE_IN_TRANSACTION && has_current(b, row) &&
	    b->has_waiting_statement)
		screen_add_paragraph(
			&b->screen, DETAIL_COLUMN, "> ",
			slice_of(
				b->options->follows_verdict
					? "As blockers, these are only guesses."
					: "As blockers, these are only guesses: stackpmp why reads the locks."));
}

static void add_row(struct brief *b, const struct count_group *row)
{
	enum thread_category category = row->key >> 32;

	(category < FIRST_IDLE_CATEGORY ? add_active_row : add_idle_row)(b, row, category);
	if (b->options->show_tids)
		add_tids(b, row);
}

static void add_heading(struct brief *b)
{
	if (counts_time(b))
		buf_add_text(&b->screen.line, "Time, summed over threads:");
	else if (b->counts.snapshots > 1)
		buf_format(&b->screen.line, "Threads per snapshot, over %" PRIu64 " snapshots:",
			   b->counts.snapshots);
	else if (b->profile->origin.period_ns)
		buf_add_text(&b->screen.line, "Samples:");
	if (b->screen.line.len)
		screen_end_line(&b->screen, "");
}

/* Threads that run one statement are all over the place, and their count is what names a storm. */
static bool has_scattered_statement(const struct brief *b, const struct count_group *busy)
{
	CLEANUP(map_deinit) struct map row_by_query = { 0 };

	VEC_FOR_EACH (thread, &busy->threads) {
		uint64_t *row_plus_one = map_slot(&row_by_query, (*thread)->key.query);

		if ((*thread)->key.query && *row_plus_one &&
		    *row_plus_one != counted_thread_row(&b->counts, *thread) + 1)
			return true;
		*row_plus_one = counted_thread_row(&b->counts, *thread) + 1;
	}
	return false;
}

/* A snapshot cannot tell which threads are on a CPU, but it does know whose turn they wait for. */
static void add_cpu_queue(struct brief *b, const struct count_group *busy)
{
	size_t cpus = count_cpus(busy), count = busy->threads.len;

	if (b->counts.snapshots > 1 || b->profile->origin.period_ns || counts_time(b) || !cpus ||
	    count <= 2 * cpus)
		return;
	buf_format(&b->screen.line,
		   "%*s> The %zu busy threads share %zu CPU%s, so most are only runnable.",
		   DETAIL_COLUMN, "", count, cpus, cpus == 1 ? "" : "s");
	screen_end_line(&b->screen, "");
}

static void add_active_rows(struct brief *b, const struct count_groups *rows,
			    const struct count_group *all)
{
	struct count_group busy = { 0 };
	size_t shown = 0;

	VEC_FOR_EACH (thread, &all->threads)
		if ((*thread)->key.category == CATEGORY_BUSY)
			VEC_PUSH(&busy.threads, *thread);
	b->pools_busy_statements = has_scattered_statement(b, &busy);
	VEC_FOR_EACH (row, &rows->list) {
		if (row->key >> 32 < CATEGORY_UNREAD)
			add_row(b, row);
		if (row->key >> 32 != CATEGORY_BUSY)
			continue;
		shown += row->threads.len;
		if (b->pools_busy_statements && shown == busy.threads.len) {
			buf_format(&b->screen.line, "%8sall busy threads, by statement:", "");
			screen_end_line(&b->screen, "");
			add_statements(b, &busy, b->detail->statements + 3);
		}
		if (shown == busy.threads.len)
			add_cpu_queue(b, &busy);
	}
	VEC_FREE(&busy.threads);
}

/* Over many snapshots one thread is seen in many places, and must not crowd out the others. */
static size_t rows_for(const struct brief *b, const struct count_group *all,
		       enum thread_category category)
{
	size_t rows = category == CATEGORY_WAITING ? b->detail->wait_rows : b->detail->busy_rows;
	uint64_t weight = 0;

	if (b->detail == details)
		return rows;
	VEC_FOR_EACH (thread, &all->threads)
		if ((*thread)->key.category == category)
			weight = saturating_sum(weight, (*thread)->weight);
	return MIN(rows - 1, weight / MAX(b->counts.snapshots / 2, 1)) + 1;
}

static void draw(struct brief *b, const struct count_group *all)
{
	screen_clear(&b->screen);
	map_deinit(&b->given_advice);
	for (size_t i = 0; i < FIRST_IDLE_CATEGORY; i++)
		rollup_choose(&b->counts.paths[i], rows_for(b, all, i));

	CLEANUP(count_groups_deinit)
	struct count_groups rows = count_groups_by_row(&b->counts, all);

	add_heading(b);
	add_active_rows(b, &rows, all);
	for (uint64_t category = CATEGORY_UNREAD; category < CATEGORY_COUNT; category++)
		VEC_FOR_EACH (row, &rows.list)
			if (row->key >> 32 == category)
				add_row(b, row);
}

static int finish(struct report *report, struct error *err)
{
	struct brief *b = CONTAINER_OF(report, struct brief, report);
	struct count_group all = { 0 };

	if (b->counts.in_snapshot)
		thread_counts_end_snapshot(&b->counts);
	VEC_SORT(&b->counts.threads, counted_thread_compare_ages);
	VEC_FOR_EACH (thread, &b->counts.threads)
		if (thread->weight)
			VEC_PUSH(&all.threads, thread);
	VEC_FOR_EACH (thread, &all.threads)
		b->has_waiting_statement |=
			(*thread)->key.category == CATEGORY_WAITING && (*thread)->key.query;
	b->processes = process_variety_of(b->profile, &all);
	for (b->detail = details; b->detail < details + ARRAY_LEN(details); b->detail++) {
		draw(b, &all);
		if (b->screen.lines <= SCREEN_LINES || b->options->show_tids)
			break;
	}
	VEC_FREE(&all.threads);
	buf_add_slice(&b->out->buf, buf_slice(&b->screen.text));
	return 0;
}

static void add(struct sink *sink, const struct sample *sample)
{
	thread_counts_add(&CONTAINER_OF(sink, struct brief, sink)->counts, sample);
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	thread_counts_end_snapshot(&CONTAINER_OF(sink, struct brief, sink)->counts);
}

static void destroy(struct report *report)
{
	struct brief *b = CONTAINER_OF(report, struct brief, report);

	thread_counts_deinit(&b->counts);
	screen_deinit(&b->screen);
	map_deinit(&b->given_advice);
	free(b);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	struct brief *b = must_alloc(1, sizeof(*b));
	size_t columns = screen_columns(out->fd);

	*b = (struct brief){
		.report = { .sink = &b->sink, .finish = finish, .destroy = destroy },
		.sink = { .add = add, .end_snapshot = end_snapshot },
		.options = options,
		.out = out,
		.profile = profile,
		.counts = { .labeler = { .profile = profile, .style = options->style },
			    .rules = options->rules,
			    .columns = columns - STACK_COLUMN - strlen(" < ...") },
		.screen = { .columns = columns },
	};
	return &b->report;
}

const struct report_format brief_format = {
	.name = "brief",
	.default_style = FRAMES_FUNCTION,
	.needs_thread_details = true,
	.create = create,
};
