#include "summarize/why/advice.h"

#include "summarize/why/findings.h"
#include "summarize/why/party_text.h"

#define MAX_RELEASES 10
#define MIN_HOT_ROW_WAITERS 8
/* Waits that are all shorter than this are found in any busy server. */
#define LASTING_WAIT_NS NS_PER_S

static void add_resource_advice(struct buf *out, const struct profile *p, const struct wait *wait)
{
	if (wait_is_kind(p, wait, WAIT_KIND_CGROUP)) {
		buf_add_text(out, "The cgroup ");
		add_string(out, p, wait->object);
		buf_add_text(out, " is frozen, as by docker pause or systemctl freeze. "
				  "Nothing in it runs until it is thawed.\n");
		return;
	}

	bool is_flush = wait_has_mode(p, wait, WAIT_MODE_FLUSH);

	buf_add_text(out, is_flush ? "A slow flush: " : "Slow storage: ");
	add_string(out, p, wait->object);
	buf_format(out, " has kept a thread waiting for %s. ",
		   duration_format(wait->waited_ns).text);
	buf_add_text(out, "Check the device below it, and whether its file system is frozen.\n");
}

static void add_cycle_advice(struct buf *out, const struct party_node *end)
{
	if (end->wait->flags & WAIT_DEADLOCKED)
		buf_add_text(out, "It is a deadlock, and no timeout will end it.\n");
	else
		buf_add_text(out, "They wait for each other. That is not a proved deadlock: "
				  "a timeout or a server's own detector may end it.\n");
}

/* Each distinct text once. */
static void add_end_advice(struct buf *out, const struct parties *parties,
			   const struct party_node *end, struct map *said)
{
	const struct profile *p = parties->profile;
	const char *advice = NULL;

	if (end->cause) {
		if ((*map_slot(said, end->cause->text))++)
			return;
		add_cause_sentences(out, p, end->cause);
		buf_add_char(out, '\n');
	} else if (end->is_in_cycle) {
		add_cycle_advice(out, end);
	} else if (end->wait && wait_class_of(p, end->wait) == WAIT_CLASS_RESOURCE) {
		/* A core does not say how long a wait has lasted. */
		if ((end->wait->waited_ns > 0 || wait_is_kind(p, end->wait, WAIT_KIND_CGROUP)) &&
		    !(*map_slot(said, end->wait->object))++)
			add_resource_advice(out, p, end->wait);
	} else if (end->stack_plus_one && !end->side_wait && !release_of_end(p, end)) {
		bool sleeps = end->sample && end->sample->state == STATE_SLEEPING;

		advice = (sleeps ? rules_advice_for_sleeper
				 : rules_advice)(parties->rules, end->stack_plus_one - 1);
	}
	if (advice && !(*map_slot(said, (uintptr_t)advice))++) {
		buf_add_printable(out, slice_of(advice));
		buf_add_char(out, '\n');
	}
}

/* In PostgreSQL, the first that wants a row waits for the end of its holder's transaction. */
static bool waits_for_row(const struct profile *p, const struct party_node *node)
{
	return node->wait && (wait_is_kind(p, node->wait, "row lock") ||
			      wait_is_kind(p, node->wait, "transaction lock"));
}

/* PostgreSQL begins a new wait each time that the row changes hands. */
static int64_t queued_ns(const struct profile *p, const struct party_node *node)
{
	return MAX(node_waited_ns(p, node), node->session ? node->session->statement_ns : 0);
}

/*
 * The lock of a hot row changes hands all the time: its holder has only just done something, and
 * new waiters keep coming. Behind a forgotten transaction or a long statement, all grow old.
 */
static bool add_hot_row(struct buf *out, const struct parties *parties, const struct stall *stall)
{
	const struct profile *p = parties->profile;
	const struct party_node *end = stall->ends.list.items[0];
	const struct db_session *holder = end->cause || end->wait ? NULL : end->session;
	CLEANUP(map_deinit) struct map count_by_statement = { 0 };
	int64_t shortest_ns = INT64_MAX, longest_ns = 0;
	size_t count = 0;

	VEC_FOR_EACH (node, &stall->nodes.list) {
		if (!waits_for_row(p, *node))
			continue;

		size_t same = ++*map_slot(&count_by_statement, node_statement(*node));

		count = MAX(count, same);
		shortest_ns = MIN(shortest_ns, queued_ns(p, *node));
		longest_ns = MAX(longest_ns, queued_ns(p, *node));
	}
	if (!holder || count < MIN_HOT_ROW_WAITERS || shortest_ns > longest_ns / 4)
		return false;

	int64_t holder_ns =
		holder->flags & DB_SESSION_ACTIVE ? holder->statement_ns : holder->idle_ns;

	if (holder_ns <= 0 || holder_ns > MIN(longest_ns / 2, LASTING_WAIT_NS))
		return false;
	buf_format(
		out,
		"A hot row: %zu connections queue for it with one statement, and its holder is at work. "
		"Commit sooner after changing it, or spread the changes over more rows.\n",
		count);
	return true;
}

/* A waiter that all the others only queue behind, so that they go on if it gives up. */
static string_id find_giving_up(struct stalls *stalls, const struct stall *stall)
{
	VEC_FOR_EACH (link, &stall->ends.list.items[0]->waiters) {
		struct party_node *node = link->node;
		bool is_only_ahead = node->session && node->waiters.len;

		VEC_FOR_EACH (behind, &node->waiters) {
			is_only_ahead &= behind->node->wait->mode != node->wait->mode;
			VEC_FOR_EACH (other, &behind->node->blockers)
				is_only_ahead &= other->blocker->role == BLOCKER_QUEUED;
		}
		if (is_only_ahead)
			return stalls_count_behind(stalls, node) + 1 >= stall->waiter_count
				       ? node->session->cancel
				       : 0;
	}
	return 0;
}

static void add_release_effect(struct buf *out, const struct profile *p,
			       const struct party_node *end)
{
	const struct db_session *session = end->cause ? NULL : end->session;

	if (session && session->release_effect) {
		buf_add_text(out, ", ");
		add_string(out, p, session->release_effect);
	} else if (session && (session->flags & DB_SESSION_IN_TRANSACTION)) {
		buf_add_text(out, ", which rolls its transaction back");
	}
}

/* FLUSH TABLES WITH READ LOCK has its lock while it waits, and keeps it afterwards. */
static void add_pending_read_lock(struct buf *out, const struct parties *parties,
				  const struct stall *stall)
{
	const struct profile *p = parties->profile;

	VEC_FOR_EACH (each, &stall->nodes.list) {
		const struct party_node *node = *each;

		if (!node->wait || !node->session || !node->session->release ||
		    !wait_is_kind(p, node->wait, "table flush"))
			continue;
		VEC_FOR_EACH (link, &node->waiters) {
			if (link->blocker->role != BLOCKER_HOLDS ||
			    !wait_is_kind(p, link->node->wait, "global read lock") ||
			    wait_has_mode(p, link->node->wait, "shared"))
				continue;
			buf_add_text(out,
				     "Writers then still wait for the global read lock, until ");
			add_party_name(out, parties, node);
			buf_add_text(out, " unlocks it or is ended: ");
			add_string(out, p, node->session->release);
			buf_add_text(out, ".\n");
			return;
		}
	}
}

static void add_release(struct buf *out, const struct parties *parties, struct stalls *stalls,
			const struct stall *stall)
{
	CLEANUP(map_deinit) struct map said = { 0 };
	const struct profile *p = parties->profile;
	bool is_whole = true;
	int32_t last_server = 0;

	VEC_FOR_EACH (end, &stall->ends.list) {
		string_id release = release_of_end(p, *end);
		int32_t server = server_to_name(parties, *end);

		is_whole &= release != 0;
		if (!release || (*map_slot(&said, (uint64_t)server << 32 | release))++ ||
		    said.len > MAX_RELEASES)
			continue;
		if (said.len == 1)
			buf_format(out, CURE_PREFIX "release %s: ",
				   stall->waiter_count > 1 ? "them" : "it");
		else
			buf_add_text(out, "; ");
		if (server != last_server)
			add_server_of_statement(out, server);
		last_server = server;
		add_string(out, p, release);
		add_release_effect(out, p, *end);
	}
	if (!said.len)
		return;
	if (said.len > MAX_RELEASES)
		buf_format(out, "; and %zu more, which -f json lists", said.len - MAX_RELEASES);
	buf_add_text(out, is_whole ? "." : ". That does not end the other blockers.");

	string_id giving_up = find_giving_up(stalls, stall);

	if (giving_up) {
		buf_add_text(out, " Or give up: ");
		add_string(out, p, giving_up);
		buf_add_char(out, '.');
	}
	buf_add_char(out, '\n');
	add_pending_read_lock(out, parties, stall);
}

void add_advice(struct buf *out, const struct parties *parties, struct stalls *stalls,
		const struct stall *stall)
{
	CLEANUP(map_deinit) struct map said = { 0 };
	const struct party_node *first = stall->ends.list.items[0];
	bool is_hot_row = add_hot_row(out, parties, stall);

	VEC_FOR_EACH (end, &stall->ends.list)
		add_end_advice(out, parties, *end, &said);
	if (!out->len && !stalls->are_for_work && stall->longest_ns > 0 &&
	    stall->longest_ns < LASTING_WAIT_NS)
		buf_format(
			out,
			"No wait is older than %s. That may be ordinary contention, so look again before you act.\n",
			duration_format(stall->longest_ns).text);
	/* A hot row's next holder would take the place of one that is killed. */
	if (!is_hot_row || first->is_in_cycle || stall->longest_ns > 10 * LASTING_WAIT_NS)
		add_release(out, parties, stalls, stall);
}
