#include "summarize/why/stalls.h"

void stalls_deinit(struct stalls *stalls)
{
	VEC_FOR_EACH (stall, &stalls->list) {
		VEC_FREE(&(*stall)->nodes.list);
		VEC_FREE(&(*stall)->ends.list);
		free(*stall);
	}
	VEC_FREE(&stalls->list);
}

bool node_is_stalled(const struct party_node *node)
{
	return node->stall && (node->wait || node->cause);
}

static bool has_next(const struct party_node *node)
{
	return node->wait && node->blockers.len;
}

/* The stall of the nodes that are on a chain, until they are divided. */
static struct stall undivided;

static bool starts_chain(const struct parties *parties, const struct party_node *node,
			 bool for_work)
{
	const struct wait *wait = node->wait;

	if (!node->is_selected || !wait)
		return node->is_selected && node->cause && !for_work;
	if (!(wait->flags & WAIT_FOR_WORK))
		return !for_work;
	/* The thread that is joined starts a chain of its own, if it waits. */
	return for_work && !node_is_idle(parties, node) &&
	       !wait_is_kind(parties->profile, wait, LOCK_KIND_JOIN);
}

/* Returns whether there is any chain. */
static bool mark_chains(struct parties *parties, bool for_work)
{
	VEC(struct party_node *) marked = { 0 };

	VEC_FOR_EACH (node, &parties->nodes) {
		if (starts_chain(parties, *node, for_work)) {
			(*node)->stall = &undivided;
			VEC_PUSH(&marked, *node);
		}
	}
	for (size_t i = 0; i < marked.len; i++) {
		const struct party_node *node = marked.items[i];

		for (size_t j = 0; node->wait && j < node->blockers.len; j++) {
			struct party_node *next = node->blockers.items[j].node;

			if (!next->stall)
				VEC_PUSH(&marked, next);
			next->stall = &undivided;
		}
	}

	bool has_any = marked.len;

	VEC_FREE(&marked);
	return has_any;
}

/* The same for all that share a cause, or an object without a known holder; 0 for the others. */
static uint64_t common_end_of(const struct party_node *node)
{
	const struct wait *wait = node->wait;

	if (node->cause)
		return (uint64_t)1 << 32 | node->cause->text;
	if (!wait || node->blockers.len)
		return 0;

	const uint64_t key[] = { wait->kind, wait->object,
				 wait->object ? 0 : wait->address + node->party.pid };

	return hash_bytes(key, sizeof(key));
}

struct division {
	struct map list_by_end; /* plus one */
	VEC(struct node_list) sharing_an_end;
};

static void take(struct stall *stall, struct party_node *node)
{
	if (node->stall != &undivided)
		return;
	node->stall = stall;
	VEC_PUSH(&stall->nodes.list, node);
}

static void gather(struct stall *stall, struct party_node *first, struct division *division)
{
	take(stall, first);
	for (size_t i = 0; i < stall->nodes.list.len; i++) {
		const struct party_node *node = stall->nodes.list.items[i];
		uint64_t end = common_end_of(node);

		for (size_t j = 0; node->wait && j < node->blockers.len; j++)
			take(stall, node->blockers.items[j].node);
		VEC_FOR_EACH (link, &node->waiters)
			take(stall, link->node);
		if (!end)
			continue;

		struct node_list *sharers =
			VEC_SLOT(&division->sharing_an_end, *map_slot(&division->list_by_end, end));

		VEC_FOR_EACH (sharer, &sharers->list)
			take(stall, *sharer);
		VEC_FREE(&sharers->list);
	}
}

static void divide(struct parties *parties, struct stalls *stalls)
{
	struct division division = { 0 };

	VEC_FOR_EACH (node, &parties->nodes) {
		uint64_t end = (*node)->stall ? common_end_of(*node) : 0;

		if (!end)
			continue;

		uint64_t *index = map_slot(&division.list_by_end, end);

		if (!*index)
			*index = division.list_by_end.len;

		struct node_list *sharers = VEC_SLOT(&division.sharing_an_end, *index);

		VEC_PUSH(&sharers->list, *node);
	}
	VEC_FOR_EACH (node, &parties->nodes) {
		if ((*node)->stall != &undivided)
			continue;

		struct stall *stall = must_alloc(1, sizeof(*stall));

		stall->arrival = stalls->list.len;
		VEC_PUSH(&stalls->list, stall);
		gather(stall, *node, &division);
	}
	map_deinit(&division.list_by_end);
	VEC_FREE(&division.sharing_an_end);
}

size_t stalls_count_behind(struct stalls *stalls, struct party_node *node)
{
	VEC(struct party_node *) found = { 0 };

	node->visit = ++stalls->visit;
	VEC_PUSH(&found, node);
	for (size_t i = 0; i < found.len; i++) {
		const struct party_node *blocker = found.items[i];

		VEC_FOR_EACH (link, &blocker->waiters) {
			if (link->node->stall && link->node->visit != stalls->visit) {
				link->node->visit = stalls->visit;
				VEC_PUSH(&found, link->node);
			}
		}
	}

	size_t count = found.len - 1;

	VEC_FREE(&found);
	return count;
}

static void add_end(struct stalls *stalls, struct stall *stall, struct party_node *end)
{
	end->waiter_count = stalls_count_behind(stalls, end);
	VEC_PUSH(&stall->ends.list, end);
}

/* Every path from `start` stays among parties that wait, so it runs into a cycle. */
static struct party_node *mark_cycle(struct stalls *stalls, struct party_node *start)
{
	struct party_node *node = start;

	for (stalls->visit++; node->visit != stalls->visit; node = node->blockers.items[0].node)
		node->visit = stalls->visit;
	for (; !node->is_in_cycle; node = node->blockers.items[0].node)
		node->is_in_cycle = true;
	return node;
}

int compare_ends(const void *a, const void *b)
{
	const struct party_node *one = *(struct party_node *const *)a;
	const struct party_node *other = *(struct party_node *const *)b;

	if (one->waiter_count != other->waiter_count)
		return COMPARE(other->waiter_count, one->waiter_count);
	if (one->party.connection_id != other->party.connection_id)
		return COMPARE(one->party.connection_id, other->party.connection_id);
	if (one->party.pid != other->party.pid)
		return COMPARE(one->party.pid, other->party.pid);
	return COMPARE(one->party.tid, other->party.tid);
}

static void find_ends(const struct profile *p, struct stalls *stalls, struct stall *stall)
{
	VEC_FOR_EACH (node, &stall->nodes.list) {
		if (!has_next(*node))
			add_end(stalls, stall, *node);
		if (!node_is_stalled(*node))
			continue;
		stall->waiter_count += (*node)->is_selected;
		stall->longest_ns = MAX(stall->longest_ns, node_waited_ns(p, *node));
	}
	/* Counting has visited all that are behind an end. */
	VEC_FOR_EACH (node, &stall->nodes.list)
		if (!(*node)->visit)
			add_end(stalls, stall, mark_cycle(stalls, *node));
	VEC_SORT(&stall->ends.list, compare_ends);
}

static int compare_stalls(const void *a, const void *b)
{
	const struct stall *one = *(struct stall *const *)a, *other = *(struct stall *const *)b;

	if (one->waiter_count != other->waiter_count)
		return COMPARE(other->waiter_count, one->waiter_count);
	if (one->longest_ns != other->longest_ns)
		return COMPARE(other->longest_ns, one->longest_ns);
	return COMPARE(one->arrival, other->arrival);
}

struct stalls stalls_find(struct parties *parties)
{
	struct stalls stalls = { 0 };

	/* A database server's threads that wait for input are not what its operator asks about. */
	if (!mark_chains(parties, false)) {
		bool is_server = false;

		VEC_FOR_EACH (node, &parties->nodes)
			is_server |= (*node)->session && (*node)->is_selected;
		stalls.are_for_work = !is_server && mark_chains(parties, true);
	}
	VEC_FOR_EACH (node, &parties->nodes)
		if (node_is_stalled(*node) &&
		    !((*node)->wait && ((*node)->wait->flags & WAIT_FOR_WORK)))
			stalls.are_for_work = false;
	divide(parties, &stalls);
	VEC_FOR_EACH (stall, &stalls.list)
		find_ends(parties->profile, &stalls, *stall);
	VEC_SORT(&stalls.list, compare_stalls);
	return stalls;
}

string_id release_of_end(const struct profile *profile, const struct party_node *end)
{
	if (end->cause)
		return end->cause->release;
	if (!end->session || (end->wait && !end->is_in_cycle) ||
	    (end->wait && wait_class_of(profile, end->wait) != WAIT_CLASS_SERVER))
		return 0;
	/* Killing a session frees the server's locks, but neither a mutex nor a commit's followers.
	 */
	VEC_FOR_EACH (link, &end->waiters)
		if (link->blocker->role != BLOCKER_SERVES &&
		    wait_class_of(profile, link->node->wait) == WAIT_CLASS_SERVER)
			return end->session->release;
	return 0;
}
