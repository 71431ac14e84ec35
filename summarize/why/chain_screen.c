#include "summarize/why/chain_screen.h"

#include "summarize/brief/short_statement.h"
#include "summarize/why/party_text.h"

#define MAX_ENDS 3
#define MAX_ROWS 5 /* below one blocker */
#define MAX_DEPTH 12
#define MAX_GUESSES 3
#define INDENT_STEP 3

/* A party's place in the tree. It is drawn once, below the first of its blockers that is. */
struct branch {
	const struct party_node *node;
	const struct blocker *blocker; /* what the branch above has that this one wants */
	VEC(struct branch *) below;
	struct branch *above;
	size_t size; /* with all that are below it */
	size_t order;
};

struct drawing {
	const struct chain_screen *chains;
	const struct parties *parties;
	const struct profile *profile;
	struct buf *line;
	VEC(struct branch *) branches;
	struct map is_placed; /* by node */
};

/* Branches that share a line. */
struct row {
	const struct branch *first;
	size_t count, size;
	int64_t age_ns;
	uint32_t held; /* the same for rows that want the same of the branch above */
	size_t held_size;
};

static void begin_line(struct drawing *d, size_t indent)
{
	buf_format(d->line, "%*s", (int)indent, "");
}

static void end_line(struct drawing *d)
{
	screen_end_line(d->chains->screen, "");
}

static struct branch *add_branch(struct drawing *d, const struct party_link *link,
				 struct branch *above)
{
	struct branch *branch = must_alloc(1, sizeof(*branch));

	*branch = (struct branch){ .node = link->node,
				   .blocker = link->blocker,
				   .above = above,
				   .size = 1,
				   .order = d->branches.len };
	map_slot(&d->is_placed, (uintptr_t)link->node);
	VEC_PUSH(&d->branches, branch);
	if (above)
		VEC_PUSH(&above->below, branch);
	return branch;
}

/* Those that queue for the same thing in the same mode are one crowd, and no chain. */
static bool only_follows(const struct branch *ahead, const struct party_link *link)
{
	const struct wait *one = ahead->node->wait, *other = link->node->wait;

	return ahead->blocker && link->blocker->role == BLOCKER_QUEUED &&
	       one->kind == other->kind && one->object == other->object && one->mode == other->mode;
}

static struct branch *grow_tree(struct drawing *d, struct party_node *end)
{
	size_t first = d->branches.len;
	struct branch *top = add_branch(d, &(struct party_link){ .node = end }, NULL);

	for (size_t i = first; i < d->branches.len; i++) {
		struct branch *branch = d->branches.items[i];

		VEC_FOR_EACH (link, &branch->node->waiters) {
			if (!link->node->stall || map_find(&d->is_placed, (uintptr_t)link->node))
				continue;
			if (only_follows(branch, link))
				add_branch(d, link, branch->above)->blocker = branch->blocker;
			else
				add_branch(d, link, branch);
		}
	}
	for (size_t i = d->branches.len; i-- > first + 1;)
		d->branches.items[i]->above->size += d->branches.items[i]->size;
	return top;
}

static int64_t age_of(const struct drawing *d, const struct party_node *node)
{
	bool is_in_server =
		!node->wait || wait_class_of(d->profile, node->wait) == WAIT_CLASS_SERVER;

	if (is_in_server && node->session && node->session->statement_ns > 0)
		return node->session->statement_ns;
	return node_waited_ns(d->profile, node);
}

static void add_statement(struct drawing *d, string_id statement, size_t tail_len)
{
	size_t columns = d->chains->screen->columns;

	add_short_statement(d->line, profile_string(d->profile, statement),
			    columns - MIN(d->line->len + tail_len, columns));
}

static void add_identity(struct drawing *d, const struct party_node *node)
{
	const struct db_session *session = node->session;

	add_party_name(d->line, d->parties, node);
	if (session && session->role) {
		buf_add_text(d->line, "  ");
		add_string(d->line, d->profile, session->role);
	}
	if (session && (session->user || session->host)) {
		buf_add_text(d->line, "  ");
		add_account(d->line, d->profile, session);
	}
}

static void add_row(struct drawing *d, const struct row *row, size_t indent)
{
	const struct party_node *node = row->first->node;
	bool wants_it_alone = node->wait && wait_has_mode(d->profile, node->wait, "exclusive") &&
			      row->first->blocker && row->first->blocker->mode &&
			      row->first->blocker->mode != node->wait->mode;
	const char *tail = wants_it_alone ? "  (wants it exclusively)" : "";

	begin_line(d, indent);
	buf_add_text(d->line, "└ ");
	if (row->count > 1) {
		buf_format(d->line, "%zu %s", row->count, party_noun(d->parties, node, true));
	} else {
		add_party_name(d->line, d->parties, node);
		if (node->session && node->session->role) {
			buf_add_text(d->line, "  ");
			add_string(d->line, d->profile, node->session->role);
		}
	}
	if (row->age_ns > 0)
		buf_format(d->line, "  %s", duration_format(row->age_ns).text);
	if (node_statement(node) || node->stack_plus_one)
		buf_add_text(d->line, "  ");
	if (node_statement(node))
		add_statement(d, node_statement(node), strlen(tail));
	else
		add_place(d->line, d->parties, d->chains->labeler, node);
	screen_end_line(d->chains->screen, tail);
}

static int compare_rows(const void *a, const void *b)
{
	const struct row *one = a, *other = b;

	if (one->held_size != other->held_size)
		return COMPARE(other->held_size, one->held_size);
	if (one->held != other->held)
		return COMPARE(one->held, other->held);
	if (one->size != other->size)
		return COMPARE(other->size, one->size);
	return COMPARE(one->first->order, other->first->order);
}

struct rows {
	VEC(struct row) list;
	struct interner held_texts;
};

static void rows_deinit(struct rows *rows)
{
	VEC_FREE(&rows->list);
	interner_deinit(&rows->held_texts);
}

static struct rows rows_below(struct drawing *d, const struct branch *above)
{
	CLEANUP(interner_deinit) struct interner keys = { 0 };
	CLEANUP(map_deinit) struct map size_by_held = { 0 };
	CLEANUP(buf_deinit) struct buf text = { 0 };
	struct rows rows = { 0 };

	VEC_FOR_EACH (each, &above->below) {
		const struct branch *branch = *each;
		const struct party_node *node = branch->node;

		/* That the row above is ahead in the queue shows by its place. */
		buf_clear(&text);
		if (branch->blocker && (branch->blocker->role != BLOCKER_QUEUED || !above->above))
			add_held(&text, d->profile, node->wait, branch->blocker);

		uint32_t held = intern(&rows.held_texts, buf_text(&text), text.len);

		/* Stacks that differ only in what is not shown share a line. */
		buf_clear(&text);
		if (!node_statement(node))
			add_place(&text, d->parties, d->chains->labeler, node);

		const uint64_t key[] = {
			held,
			branch->below.len || d->chains->shows_all ? branch->order : 0,
			node_statement(node),
			hash_bytes(buf_text(&text), text.len),
			(uintptr_t)party_noun(d->parties, node, true),
		};
		uint32_t index = intern(&keys, key, sizeof(key));
		struct row *row = VEC_SLOT(&rows.list, index);

		if (!row->count++)
			row->first = branch;
		row->size += branch->size;
		row->age_ns = MAX(row->age_ns, age_of(d, node));
		row->held = held;
		*map_slot(&size_by_held, held) += branch->size;
	}
	VEC_FOR_EACH (row, &rows.list)
		row->held_size = *map_slot(&size_by_held, row->held);
	VEC_SORT(&rows.list, compare_rows);
	return rows;
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static void add_rows_below(struct drawing *d, const struct branch *above, size_t depth)
{
	CLEANUP(rows_deinit) struct rows rows = rows_below(d, above);
	size_t indent = 2 + depth * INDENT_STEP, left = above->size - 1;
	size_t shown = d->chains->shows_all || rows.list.len == MAX_ROWS + 1 ? SIZE_MAX : MAX_ROWS;

	for (size_t i = 0; depth < MAX_DEPTH && i < MIN(rows.list.len, shown); i++) {
		const struct row *row = &rows.list.items[i];
		struct slice held = interned(&rows.held_texts, row->held);

		if (held.len && (i == 0 || row->held != row[-1].held)) {
			begin_line(d, indent);
			buf_add_slice(d->line, held);
			end_line(d);
		}
		add_row(d, row, indent);
		add_rows_below(d, row->first, depth + 1);
		left -= row->size;
	}
	if (!left)
		return;
	begin_line(d, indent);
	buf_format(d->line, "└ and %zu more", left);
	end_line(d);
}

/* ", whose holder is unknown: ...", or ", behind process 7". */
static void add_what_it_waits_behind(struct drawing *d, const struct party_node *node,
				     const struct wait *wait)
{
	if (node->blockers.len) {
		buf_add_text(d->line, ", behind ");
		add_party_name(d->line, d->parties, node->blockers.items[0].node);
	} else if (wait->why_unknown) {
		buf_add_text(d->line, "; ");
		add_string(d->line, d->profile, wait->why_unknown);
	} else if (wait_class_of(d->profile, wait) != WAIT_CLASS_RESOURCE) {
		buf_add_text(d->line, "; its blocker is unknown");
	}
}

static void add_guesses(struct drawing *d, const struct party_node *waiter)
{
	for (size_t i = 0; waiter->wait && i < MIN(waiter->guesses.len, MAX_GUESSES); i++) {
		const struct party_node *guess = waiter->guesses.items[i].node;

		buf_add_text(d->line, "  only a guess: ");
		add_identity(d, guess);
		buf_add_text(d->line, "  ");
		add_activity(d->line, d->parties, d->chains->labeler, guess);
		end_line(d);
	}
}

static void add_end_details(struct drawing *d, const struct party_node *end)
{
	const struct db_session *session = end->session;
	const struct wait *wait = end->wait ? end->wait : end->side_wait;
	string_id statement = node_statement(end);

	if (statement || (session && session->last_statement)) {
		buf_add_text(d->line, statement ? "  runs " : "  last ran ");
		add_statement(d, statement ? statement : session->last_statement, 0);
		end_line(d);
	}
	/* A session is read a moment after its thread, whose stack may be of an earlier statement.
	 */
	if (session && (session->flags & DB_SESSION_ACTIVE) && end->sample &&
	    end->sample->query == session->statement) {
		buf_add_text(d->line, "  in ");
		add_place(d->line, d->parties, d->chains->labeler, end);
		end_line(d);
	}
	if (wait) {
		buf_add_text(d->line, "  waits ");
		add_wanted(d->line, d->profile, wait);
		if (end->wait || end->blockers.len)
			add_what_it_waits_behind(d, end, wait);
		end_line(d);
	}
	add_guesses(d, end);
}

static void add_end(struct drawing *d, struct party_node *end)
{
	const struct branch *top = grow_tree(d, end);

	add_identity(d, end);
	if (end->session && end->session->database) {
		buf_add_text(d->line, "  on ");
		add_string(d->line, d->profile, end->session->database);
	}
	buf_add_text(d->line, "  ");
	add_activity(d->line, d->parties, d->chains->labeler, end);
	end_line(d);
	add_end_details(d, end);
	add_rows_below(d, top, 0);
	if (top->below.len)
		return;
	VEC_FOR_EACH (link, &end->waiters) {
		if (!link->node->stall)
			continue;
		buf_add_text(d->line, "  ");
		add_held(d->line, d->profile, link->node->wait, link->blocker);
		buf_add_text(d->line, ", and so blocks ");
		add_party_name(d->line, d->parties, link->node);
		buf_add_text(d->line, end->is_in_cycle ? "" : " too");
		end_line(d);
		break;
	}
}

/* The ends from `first` on have nobody behind them: they wait themselves, for one thing. */
static void add_crowd(struct drawing *d, const struct stall *stall, size_t first)
{
	const struct party_node *example = stall->ends.list.items[first];
	size_t count = stall->ends.list.len - first;
	struct branch top = { .size = count + 1 };

	for (size_t i = first; i < stall->ends.list.len; i++)
		add_branch(d, &(struct party_link){ .node = stall->ends.list.items[i] }, &top);
	buf_format(d->line, "%zu %s %s", count, party_noun(d->parties, example, count > 1),
		   count > 1 ? "wait" : "waits");
	if (example->cause) {
		buf_add_text(d->line, ": ");
		add_string(d->line, d->profile, example->cause->name);
	} else {
		buf_add_char(d->line, ' ');
		add_wanted(d->line, d->profile, example->wait);
		add_what_it_waits_behind(d, example, example->wait);
	}
	end_line(d);
	add_rows_below(d, &top, 0);
	add_guesses(d, example);
	VEC_FREE(&top.below);
}

void chain_screen_add_stall(const struct chain_screen *chains, const struct stall *stall)
{
	struct drawing d = { .chains = chains,
			     .parties = chains->parties,
			     .profile = chains->parties->profile,
			     .line = &chains->screen->line };
	struct party_node *const *ends = stall->ends.list.items;
	size_t blockers = 0;

	while (blockers < stall->ends.list.len &&
	       (ends[blockers]->waiter_count || ends[blockers]->is_in_cycle))
		blockers++;

	size_t shown =
		chains->shows_all || blockers == MAX_ENDS + 1 ? blockers : MIN(blockers, MAX_ENDS);

	for (size_t i = 0; i < shown; i++)
		add_end(&d, ends[i]);
	if (shown < blockers) {
		buf_format(d.line, "and %zu more blockers, which --show-tids lists",
			   blockers - shown);
		end_line(&d);
	}
	if (blockers < stall->ends.list.len)
		add_crowd(&d, stall, blockers);
	VEC_FOR_EACH (branch, &d.branches) {
		VEC_FREE(&(*branch)->below);
		free(*branch);
	}
	VEC_FREE(&d.branches);
	map_deinit(&d.is_placed);
}
