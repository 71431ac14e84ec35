/* `-f brief`: one screen for a person. Busy and waiting threads first, idle ones last. */
#include <inttypes.h>

#include "base/clock.h"
#include "summarize/brief/screen.h"
#include "summarize/brief/sighting_groups.h"
#include "summarize/report/report.h"
#include "summarize/tally.h"

#define SCREEN_LINES 23 /* with the cost line and a prompt, 25 */
#define STACK_COLUMN 23
#define DETAIL_COLUMN 10
#define MAX_LISTED_IDS 3

/* Each is tried in turn, until the report fits the screen. */
static const struct detail {
	size_t wait_rows, busy_rows, statements, transactions;
} details[] = { { 20, 8, 5, 10 }, { 12, 5, 3, 5 }, { 8, 4, 2, 5 }, { 6, 3, 1, 4 }, { 3, 2, 1, 3 } };

struct brief {
	struct report report;
	struct sink sink;
	const struct report_options *options;
	struct output *out;
	struct profile *profile;
	struct census census;
	struct screen screen;
	const struct detail *detail;
	struct map given_advice;
	bool pools_busy_statements; /* they follow the last busy row, not each one */
};

static bool counts_time(const struct brief *b)
{
	return b->profile->origin.unit == UNIT_MICROSECONDS;
}

static bool is_one(const struct brief *b, uint64_t weight)
{
	return !counts_time(b) && weight == MAX(b->census.snapshots, 1);
}

static void add_count(struct brief *b, int columns, uint64_t weight)
{
	uint64_t snapshots = MAX(b->census.snapshots, 1);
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

static struct duration_text age_of(const struct sighting *sighting)
{
	return sighting->asleep_ns > 0 ? duration_format(sighting->asleep_ns)
				       : (struct duration_text){ "" };
}

static pid_t tid_of(const struct brief *b, const struct sighting *sighting)
{
	return profile_thread(b->profile, sighting->key.thread)->tid;
}

static void add_path(struct brief *b, enum activity activity, uint32_t row)
{
	const struct rollup_node *nodes = b->census.paths[activity].nodes.items;
	uint32_t end = nodes[row].common;
	bool is_shortened = nodes[row].row_weight != nodes[end].weight;
	string_id ellipsis = profile_add_text(b->profile, "...");
	VEC(string_id) labels = { 0 };

	if (is_shortened)
		VEC_PUSH(&labels, end ? ellipsis : profile_add_text(b->profile, "(other places)"));
	for (uint32_t node = end; node; node = nodes[node].parent)
		VEC_PUSH(&labels, nodes[node].step);
	for (size_t i = 0; i < labels.len && b->screen.line.len < 4 * b->screen.columns; i++) {
		string_id label = labels.items[activity == ACTIVITY_BUSY ? i : labels.len - 1 - i];

		buf_add_text(&b->screen.line, i ? " < " : "");
		buf_add_printable(&b->screen.line, profile_string(b->profile, label));
	}
	VEC_FREE(&labels);
}

/* "  (connections 7, 9, 8, ...)", oldest first. */
static void list_connections(const struct group *group, struct buf *text)
{
	CLEANUP(map_deinit) struct map seen = { 0 };
	CLEANUP(buf_deinit) struct buf ids = { 0 };

	VEC_FOR_EACH (member, &group->members) {
		uint64_t id = (*member)->key.connection_id;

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

static void add_statements(struct brief *b, const struct group *row, size_t most)
{
	CLEANUP(groups_deinit) struct groups statements = groups_by_query(row);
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
		buf_add_printable(&b->screen.line, profile_string(b->profile, statement->key));
		list_connections(statement, &connections);
		screen_end_line(&b->screen, buf_text(&connections));
	}
	if (!rest)
		return;
	add_count(b, DETAIL_COLUMN + 3, rest);
	buf_format(&b->screen.line, "in %zu other statements", count - most);
	screen_end_line(&b->screen, "");
}

/* Only what holds for the whole row, and each text once. */
static void add_advice(struct brief *b, const struct group *row)
{
	const char *advice = rules_advice(b->census.rules, row->members.items[0]->example);

	for (size_t i = 1; advice && i < row->members.len; i++)
		if (row->members.items[i]->example != row->members.items[i - 1]->example &&
		    rules_advice(b->census.rules, row->members.items[i]->example) != advice)
			return;
	if (advice && !(*map_slot(&b->given_advice, (uintptr_t)advice))++)
		screen_add_paragraph(&b->screen, DETAIL_COLUMN, "> ", slice_of(advice));
}

static void add_tids(struct brief *b, const struct group *row)
{
	CLEANUP(map_deinit) struct map seen = { 0 };
	CLEANUP(buf_deinit) struct buf tids = { 0 };

	VEC_FOR_EACH (member, &row->members) {
		pid_t tid = tid_of(b, *member);

		if (tid && !(*map_slot(&seen, tid))++)
			buf_format(&tids, "%d ", tid);
	}
	screen_add_paragraph(&b->screen, DETAIL_COLUMN, "tids: ", buf_slice(&tids));
}

static void add_active_row(struct brief *b, const struct group *row, enum activity activity)
{
	static const char *const names[] = { [ACTIVITY_BUSY] = "busy",
					     [ACTIVITY_DISK] = "disk",
					     [ACTIVITY_WAITING] = "waiting",
					     [ACTIVITY_STOPPED] = "stopped",
					     [ACTIVITY_UNREAD] = "unread" };

	add_count(b, 7, row->weight);
	buf_format(&b->screen.line, "%-7s %-6s ", names[activity],
		   age_of(row->members.items[0]).text);
	add_path(b, activity, (uint32_t)row->key);
	screen_end_line(&b->screen, "");
	/* Where lines are short, they are not spent on a wait that is there only now and then. */
	if (b->detail != details && row->weight < b->census.snapshots / 2)
		return;
	if (activity != ACTIVITY_BUSY || !b->pools_busy_statements)
		add_statements(b, row, b->detail->statements);
	add_advice(b, row);
}

static void add_identity(struct brief *b, const struct sighting *sighting)
{
	uint64_t id = sighting->key.connection_id;
	pid_t tid = tid_of(b, sighting);

	if (id)
		buf_format(&b->screen.line, "connection %" PRIu64 "%s", id, tid ? ", " : "");
	if (tid)
		buf_format(&b->screen.line, "thread %d", tid);
}

/* A connection that has since gone back to work blocks nobody by being idle. */
static bool is_current(const struct brief *b, const struct sighting *sighting)
{
	return sighting->last_snapshot + 1 >= b->census.snapshots;
}

static bool has_current(const struct brief *b, const struct group *row)
{
	VEC_FOR_EACH (member, &row->members)
		if (is_current(b, *member))
			return true;
	return false;
}

static void add_transactions(struct brief *b, const struct group *row)
{
	size_t count = 0;

	VEC_FOR_EACH (member, &row->members) {
		if (!is_current(b, *member) || ++count > b->detail->transactions)
			continue;
		buf_format(&b->screen.line, "%16s%-6s ", "", age_of(*member).text);
		add_identity(b, *member);
		screen_end_line(&b->screen, "");
	}
	if (count <= b->detail->transactions)
		return;
	buf_format(&b->screen.line, "%*sand %zu more", STACK_COLUMN, "",
		   count - b->detail->transactions);
	screen_end_line(&b->screen, "");
}

static void add_oldest(struct brief *b, const struct group *row)
{
	VEC_FOR_EACH (member, &row->members) {
		if (!is_current(b, *member) || (*member)->asleep_ns <= 0)
			continue;
		buf_format(&b->screen.line, ", oldest %s (", age_of(*member).text);
		add_identity(b, *member);
		buf_add_char(&b->screen.line, ')');
		return;
	}
}

static void add_idle_row(struct brief *b, const struct group *row, enum activity activity)
{
	const char *plural = is_one(b, row->weight) ? "" : "s";

	add_count(b, 7, row->weight);
	if (activity == ACTIVITY_IDLE_BACKGROUND)
		buf_format(&b->screen.line, "idle background thread%s", plural);
	else
		buf_format(&b->screen.line, "idle connection%s", plural);
	if (activity == ACTIVITY_IDLE_IN_TRANSACTION)
		buf_format(&b->screen.line, " in a transaction, %s",
			   has_current(b, row) ? "oldest first:" : "none in the last snapshot");
	else if (activity == ACTIVITY_IDLE_CONNECTION)
		add_oldest(b, row);
	screen_end_line(&b->screen, "");
	if (activity == ACTIVITY_IDLE_IN_TRANSACTION)
		add_transactions(b, row);
}

static void add_row(struct brief *b, const struct group *row)
{
	enum activity activity = row->key >> 32;

	(activity < FIRST_IDLE_ACTIVITY ? add_active_row : add_idle_row)(b, row, activity);
	if (b->options->show_tids)
		add_tids(b, row);
}

static void add_heading(struct brief *b)
{
	if (counts_time(b))
		buf_add_text(&b->screen.line, "Time, summed over threads:");
	else if (b->census.snapshots > 1)
		buf_format(&b->screen.line, "Threads per snapshot, over %" PRIu64 " snapshots:",
			   b->census.snapshots);
	else if (b->profile->origin.period_ns)
		buf_add_text(&b->screen.line, "Samples:");
	if (b->screen.line.len)
		screen_end_line(&b->screen, "");
}

/* Threads that run one statement are all over the place, and their count is what names a storm. */
static bool has_scattered_statement(const struct brief *b, const struct group *busy)
{
	CLEANUP(map_deinit) struct map row_by_query = { 0 };

	VEC_FOR_EACH (member, &busy->members) {
		uint64_t *row_plus_one = map_slot(&row_by_query, (*member)->key.query);

		if ((*member)->key.query && *row_plus_one &&
		    *row_plus_one != sighting_row(&b->census, *member) + 1)
			return true;
		*row_plus_one = sighting_row(&b->census, *member) + 1;
	}
	return false;
}

static void add_active_rows(struct brief *b, const struct groups *rows, const struct group *all)
{
	struct group busy = { 0 };
	size_t shown = 0;

	VEC_FOR_EACH (member, &all->members)
		if ((*member)->key.activity == ACTIVITY_BUSY)
			VEC_PUSH(&busy.members, *member);
	b->pools_busy_statements = has_scattered_statement(b, &busy);
	VEC_FOR_EACH (row, &rows->list) {
		if (row->key >> 32 < ACTIVITY_UNREAD)
			add_row(b, row);
		if (row->key >> 32 != ACTIVITY_BUSY)
			continue;
		shown += row->members.len;
		if (b->pools_busy_statements && shown == busy.members.len) {
			buf_format(&b->screen.line, "%8sall busy threads, by statement:", "");
			screen_end_line(&b->screen, "");
			add_statements(b, &busy, b->detail->statements + 3);
		}
	}
	VEC_FREE(&busy.members);
}

/* Over many snapshots one thread is seen in many places, and must not crowd out the others. */
static size_t rows_for(const struct brief *b, const struct group *all, enum activity activity)
{
	size_t rows = activity == ACTIVITY_WAITING ? b->detail->wait_rows : b->detail->busy_rows;
	uint64_t weight = 0;

	if (b->detail == details)
		return rows;
	VEC_FOR_EACH (member, &all->members)
		if ((*member)->key.activity == activity)
			weight = saturating_sum(weight, (*member)->weight);
	return MIN(rows - 1, weight / MAX(b->census.snapshots / 2, 1)) + 1;
}

static void draw(struct brief *b, const struct group *all)
{
	screen_clear(&b->screen);
	map_deinit(&b->given_advice);
	for (size_t i = 0; i < FIRST_IDLE_ACTIVITY; i++)
		rollup_choose(&b->census.paths[i], rows_for(b, all, i));

	CLEANUP(groups_deinit) struct groups rows = groups_by_row(&b->census, all);

	add_heading(b);
	add_active_rows(b, &rows, all);
	for (uint64_t activity = ACTIVITY_UNREAD; activity < ACTIVITY_COUNT; activity++)
		VEC_FOR_EACH (row, &rows.list)
			if (row->key >> 32 == activity)
				add_row(b, row);
}

static int finish(struct report *report, struct error *err)
{
	struct brief *b = CONTAINER_OF(report, struct brief, report);
	struct group all = { 0 };

	census_end_snapshot(&b->census);
	VEC_SORT(&b->census.sightings, sighting_compare_ages);
	VEC_FOR_EACH (sighting, &b->census.sightings)
		if (sighting->weight)
			VEC_PUSH(&all.members, sighting);
	for (b->detail = details; b->detail < details + ARRAY_LEN(details); b->detail++) {
		draw(b, &all);
		if (b->screen.lines <= SCREEN_LINES || b->options->show_tids)
			break;
	}
	VEC_FREE(&all.members);
	buf_add_slice(&b->out->buf, buf_slice(&b->screen.text));
	return 0;
}

static void add(struct sink *sink, const struct sample *sample)
{
	census_add(&CONTAINER_OF(sink, struct brief, sink)->census, sample);
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	census_end_snapshot(&CONTAINER_OF(sink, struct brief, sink)->census);
}

static void destroy(struct report *report)
{
	struct brief *b = CONTAINER_OF(report, struct brief, report);

	census_deinit(&b->census);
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
		{ &b->sink, finish, destroy },
		{ add, end_snapshot },
		options,
		out,
		profile,
		{ { profile, options->style },
		  options->rules,
		  columns - STACK_COLUMN - strlen(" < ...") },
		{ columns },
	};
	return &b->report;
}

const struct report_format brief_format = {
	.name = "brief",
	.default_style = FRAMES_FUNCTION,
	.needs_thread_details = true,
	.create = create,
};
