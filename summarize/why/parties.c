#include "summarize/why/parties.h"

#include <inttypes.h>

void parties_clear(struct parties *parties)
{
	VEC_FOR_EACH (node, &parties->nodes) {
		VEC_FREE(&(*node)->blockers);
		VEC_FREE(&(*node)->guesses);
		VEC_FREE(&(*node)->waiters);
		free(*node);
	}
	VEC_FREE(&parties->samples);
	VEC_FREE(&parties->facts);
	VEC_FREE(&parties->places);
	VEC_FREE(&parties->nodes);
	VEC_FREE(&parties->servers);
	VEC_FREE(&parties->process_causes);
	VEC_FREE(&parties->coverage);
	VEC_FREE(&parties->node_by_id);
	interner_deinit(&parties->ids);
	map_deinit(&parties->thread_count_by_pid);
	map_deinit(&parties->first_thread_by_pid);
	*parties = (struct parties){ .profile = parties->profile, .rules = parties->rules };
}

bool wait_is_kind(const struct profile *profile, const struct wait *wait, const char *kind)
{
	return slice_is(profile_string(profile, wait->kind), kind);
}

bool wait_has_mode(const struct profile *profile, const struct wait *wait, const char *mode)
{
	return slice_is(profile_string(profile, wait->mode), mode);
}

enum wait_class wait_class_of(const struct profile *profile, const struct wait *wait)
{
	static const struct {
		const char *kind;
		enum wait_class class;
	} kinds[] = {
		{ LOCK_KIND_CONDITION, WAIT_CLASS_OWNERLESS },
		{ LOCK_KIND_SEMAPHORE, WAIT_CLASS_OWNERLESS },
		{ LOCK_KIND_FUTEX, WAIT_CLASS_OWNERLESS },
		{ "", WAIT_CLASS_OWNERLESS },
		{ LOCK_KIND_MUTEX, WAIT_CLASS_THREAD },
		{ LOCK_KIND_ROBUST_MUTEX, WAIT_CLASS_THREAD },
		{ LOCK_KIND_PI_MUTEX, WAIT_CLASS_THREAD },
		{ LOCK_KIND_RWLOCK, WAIT_CLASS_THREAD },
		{ LOCK_KIND_JOIN, WAIT_CLASS_THREAD },
		{ LOCK_KIND_LIBC, WAIT_CLASS_THREAD },
		{ WAIT_KIND_GO_MUTEX, WAIT_CLASS_THREAD },
		{ WAIT_KIND_GO_RWMUTEX, WAIT_CLASS_THREAD },
		{ WAIT_KIND_CHANNEL, WAIT_CLASS_THREAD },
		{ WAIT_KIND_FLOCK, WAIT_CLASS_KERNEL },
		{ WAIT_KIND_FILE_LOCK, WAIT_CLASS_KERNEL },
		{ WAIT_KIND_PIPE, WAIT_CLASS_KERNEL },
		{ WAIT_KIND_SOCKET, WAIT_CLASS_KERNEL },
		{ WAIT_KIND_CHILD, WAIT_CLASS_KERNEL },
		{ WAIT_KIND_FILE, WAIT_CLASS_RESOURCE },
		{ WAIT_KIND_CGROUP, WAIT_CLASS_RESOURCE },
	};

	for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
		if (wait_is_kind(profile, wait, kinds[i].kind))
			return kinds[i].class;
	return WAIT_CLASS_SERVER;
}

int64_t node_waited_ns(const struct profile *profile, const struct party_node *node)
{
	const struct wait *wait = node->wait;

	if (wait && (wait->waited_ns > 0 || wait_class_of(profile, wait) != WAIT_CLASS_SERVER ||
		     wait_is_kind(profile, wait, WAIT_KIND_GIL)))
		return wait->waited_ns;
	/* A server wakes its waiters now and then, so the thread's sleep is shorter than the wait.
	 */
	if (node->session && node->session->statement_ns > 0)
		return node->session->statement_ns;
	return node->sample ? node->sample->asleep_ns : 0;
}

bool node_is_idle(const struct parties *parties, const struct party_node *node)
{
	if (node->session && !(node->session->flags & (DB_SESSION_ACTIVE | DB_SESSION_BACKGROUND)))
		return true;
	if (node->sample)
		return rules_idleness(parties->rules, node->sample) != NOT_IDLE;
	return node->stack_plus_one && rules_is_idle(parties->rules, node->stack_plus_one - 1);
}

string_id node_statement(const struct party_node *node)
{
	if (node->session)
		return node->session->statement;
	return node->sample ? node->sample->query : 0;
}

void parties_add_sample(struct parties *parties, const struct sample *sample)
{
	if (!sample->duration_ns && parties->profile->origin.unit != UNIT_MICROSECONDS)
		VEC_PUSH(&parties->samples, *sample);
}

static struct party party_of_thread(const struct parties *parties, thread_id id)
{
	const struct thread *thread = profile_thread(parties->profile, id);

	return (struct party){ .pid = thread->pid,
			       .tid = thread->tid,
			       .goroutine = thread->goroutine };
}

/* The waits for the C library's locks have their one owner in the event itself. */
static void add_owner(struct parties *parties, const struct event *event, struct wait *wait)
{
	struct profile *p = parties->profile;
	bool is_join = wait_is_kind(p, wait, LOCK_KIND_JOIN);
	struct blocking blocking = {
		.waiter = wait->waiter,
		.kind = wait->kind,
		.blocker = { .party = party_of_thread(parties, event->peer.thread),
			     .role = is_join ? BLOCKER_SERVES : BLOCKER_HOLDS },
	};

	if (is_join && !(wait->flags & WAIT_DEADLOCKED))
		wait->flags |= WAIT_FOR_WORK;
	if (event->peer.thread) {
		VEC_PUSH(&parties->places, event->peer);
		VEC_PUSH(&parties->facts,
			 { .fact = { .type = FACT_BLOCKING, .blocking = blocking } });
	} else if (event->value) {
		AUTO_FREE char *reason = must_format("its owner, thread %" PRId64
						     ", has exited or is in another process",
						     event->value);

		wait->why_unknown = profile_add_text(p, reason);
	}
}

void parties_add_event(struct parties *parties, const struct event *event)
{
	struct fact fact = fact_of_event(parties->profile, event);

	if (fact.type == FACT_NONE ||
	    (fact.type == FACT_WAIT && !(event->flags & EVENT_IN_SNAPSHOT)))
		return;
	if (fact.type == FACT_WAIT) {
		add_owner(parties, event, &fact.wait);
		if (event->at.stack_plus_one)
			VEC_PUSH(&parties->places, event->at);
	}
	VEC_PUSH(&parties->facts, { .fact = fact, .is_selected = event->kind == EVENT_LOCK_WAIT });
}

/* From the most telling: a thread serves one connection or goroutine after another. */
enum id_type { ID_CONNECTION, ID_XID, ID_GOROUTINE, ID_THREAD, ID_PROCESS, ID_TYPE_COUNT };

struct party_id {
	int32_t pid;
	uint32_t type;
	uint64_t value; /* 0 if the party has no such id */
};

static struct party_id id_of(const struct party *party, enum id_type type)
{
	bool is_process = !party->connection_id && !party->xid && !party->goroutine && !party->tid;
	const uint64_t values[] = { [ID_CONNECTION] = party->connection_id,
				    [ID_XID] = party->xid,
				    [ID_GOROUTINE] = party->goroutine,
				    [ID_THREAD] = (uint32_t)party->tid,
				    [ID_PROCESS] = is_process ? (uint32_t)party->pid : 0 };

	return (struct party_id){ .pid = party->pid, .type = type, .value = values[type] };
}

static bool differ(uint64_t one, uint64_t other)
{
	return one && other && one != other;
}

size_t parties_thread_count(const struct parties *parties, int32_t pid)
{
	const uint64_t *count = map_find(&parties->thread_count_by_pid, (uint32_t)pid);

	return count ? *count : 0;
}

const struct party_node *parties_first_thread(const struct parties *parties, int32_t pid)
{
	const uint64_t *id_plus_one = map_find(&parties->first_thread_by_pid, (uint32_t)pid);

	return id_plus_one ? parties->nodes.items[*id_plus_one - 1] : NULL;
}

bool parties_is_target(const struct parties *parties, int32_t pid)
{
	const struct party_node *thread = parties_first_thread(parties, pid);

	return !thread || !(thread->sample->flags & SAMPLE_ON_CHAIN);
}

struct party_node *parties_find(const struct parties *parties, const struct party *party)
{
	for (enum id_type type = 0; type < ID_TYPE_COUNT; type++) {
		struct party_id id = id_of(party, type);
		uint32_t index =
			id.value ? interner_find(&parties->ids, &id, sizeof(id)) : NOT_INTERNED;
		struct party_node *node =
			index == NOT_INTERNED ? NULL : parties->node_by_id.items[index];

		if (node && !differ(node->party.connection_id, party->connection_id) &&
		    !differ(node->party.goroutine, party->goroutine))
			return node;
	}
	return NULL;
}

static void add_ids(struct parties *parties, const struct party *party, struct party_node *node)
{
	for (enum id_type type = 0; type < ID_TYPE_COUNT; type++) {
		struct party_id id = id_of(party, type);

		if (id.value && intern(&parties->ids, &id, sizeof(id)) == parties->node_by_id.len)
			VEC_PUSH(&parties->node_by_id, node);
	}
}

static struct party_node *node_of(struct parties *parties, const struct party *party)
{
	struct party_node *node = parties_find(parties, party);

	if (!node) {
		node = must_alloc(1, sizeof(*node));
		node->party = *party;
		VEC_PUSH(&parties->nodes, node);
	}
	if (!node->party.tid)
		node->party.tid = party->tid;
	if (!node->party.connection_id)
		node->party.connection_id = party->connection_id;
	if (!node->party.xid)
		node->party.xid = party->xid;
	if (!node->party.goroutine)
		node->party.goroutine = party->goroutine;
	add_ids(parties, party, node);
	return node;
}

static void index_processes(struct parties *parties)
{
	for (size_t i = 0; i < parties->nodes.len; i++) {
		const struct party_node *node = parties->nodes.items[i];
		const struct party_node *first = parties_first_thread(parties, node->party.pid);

		if (node->sample && !node->party.goroutine &&
		    (!first || (node_is_idle(parties, first) && !node_is_idle(parties, node))))
			*map_slot(&parties->first_thread_by_pid, (uint32_t)node->party.pid) = i + 1;
	}
	/* What a process of one thread holds, that thread holds. */
	VEC_FOR_EACH (node, &parties->nodes)
		if ((*node)->sample && parties_thread_count(parties, (*node)->party.pid) == 1)
			add_ids(parties, &(struct party){ .pid = (*node)->party.pid }, *node);
}

static void link_threads(struct parties *parties)
{
	VEC_FOR_EACH (sample, &parties->samples) {
		struct party party = party_of_thread(parties, sample->thread);

		party.connection_id = sample->connection_id;

		struct party_node *node = node_of(parties, &party);

		node->sample = sample;
		node->thread = sample->thread;
		node->stack_plus_one = sample->stack + 1;
		node->is_selected = !(sample->flags & SAMPLE_ON_CHAIN);
		if (!party.goroutine &&
		    !(*map_slot(&parties->thread_count_by_pid, (uint32_t)party.pid))++)
			parties->target_process_count += node->is_selected;
	}
	index_processes(parties);
	VEC_FOR_EACH (place, &parties->places) {
		struct party party = party_of_thread(parties, place->thread);
		struct party_node *node = node_of(parties, &party);

		if (!node->sample) {
			node->thread = place->thread;
			node->stack_plus_one = place->stack_plus_one;
		}
	}
}

static int rank_of(const struct profile *p, const struct wait *wait)
{
	enum wait_class class = wait_class_of(p, wait);

	if (class == WAIT_CLASS_OWNERLESS)
		return 0;
	if (wait_is_kind(p, wait, WAIT_KIND_CGROUP))
		return 5;
	if (wait->flags & WAIT_DEADLOCKED)
		return 4;
	if (wait->flags & WAIT_FOR_WORK)
		return 1;
	return class == WAIT_CLASS_SERVER ? 3 : 2;
}

/* Redis parks its spare threads on a mutex, and Java's launcher joins the thread of main(). */
static bool is_parked(const struct parties *parties, const struct party_node *node,
		      const struct wait *wait)
{
	return wait_class_of(parties->profile, wait) == WAIT_CLASS_THREAD &&
	       !(wait->flags & WAIT_DEADLOCKED) && node->stack_plus_one &&
	       rules_is_idle(parties->rules, node->stack_plus_one - 1);
}

static void link_wait(struct parties *parties, const struct kept_fact *kept)
{
	const struct wait *wait = &kept->fact.wait;
	struct party_node *node = node_of(parties, &wait->waiter);

	if (is_parked(parties, node, wait) ||
	    rank_of(parties->profile, wait) <=
		    (node->wait ? rank_of(parties->profile, node->wait) : 0))
		return;
	node->wait = wait;
	node->is_selected = kept->is_selected && parties_is_target(parties, node->party.pid);
}

static void link_cause(struct parties *parties, const struct cause *cause)
{
	if (!cause->party.pid && !cause->party.tid && !cause->party.connection_id) {
		VEC_PUSH(&parties->process_causes, cause);
		return;
	}

	struct party_node *node = node_of(parties, &cause->party);

	node->cause = cause;
	node->is_selected |= !node->party.tid && parties_is_target(parties, node->party.pid);
}

/* A request that was ahead in the queue, and waits no more, has been granted or withdrawn. */
static void link_blocker(struct parties *parties, const struct blocking *blocking)
{
	struct party_node *waiter = node_of(parties, &blocking->waiter);

	if (!waiter->wait || waiter->wait->kind != blocking->kind)
		return;

	struct party_link link = { .node = node_of(parties, &blocking->blocker.party),
				   .blocker = &blocking->blocker };

	if (link.blocker->role >= BLOCKER_GUESSED)
		VEC_PUSH(&waiter->guesses, link);
	else if (link.blocker->role != BLOCKER_QUEUED || link.node->wait)
		VEC_PUSH(&waiter->blockers, link);
}

static bool is_passing(const struct party_node *node)
{
	return node->wait->waited_ns < PASSING_WAIT_NS && !(node->wait->flags & WAIT_DEADLOCKED) &&
	       !(node->sample && node->sample->method == CAPTURE_CORE);
}

/*
 * A session that holds a server's lock is what its operator can act on. So the chain goes on
 * neither to its client, nor into a wait that is over in a moment.
 */
static bool ends_chains(const struct parties *parties, const struct party_node *node,
			bool blocks_sessions)
{
	const struct profile *p = parties->profile;
	const struct wait *wait = node->wait;
	enum wait_class class = wait_class_of(p, wait);

	if (wait_is_kind(p, wait, WAIT_KIND_CGROUP))
		return false;
	if (node->cause && !(class == WAIT_CLASS_SERVER && node->blockers.len))
		return true;
	if (class == WAIT_CLASS_RESOURCE)
		return is_passing(node);
	if (class == WAIT_CLASS_SERVER || !node->party.connection_id)
		return false;
	if (wait_is_kind(p, wait, WAIT_KIND_SOCKET))
		return blocks_sessions || node_is_idle(parties, node);
	return blocks_sessions && is_passing(node);
}

static void link_waiters(struct parties *parties)
{
	CLEANUP(map_deinit) struct map server_blockers = { 0 };

	VEC_FOR_EACH (node, &parties->nodes)
		VEC_FOR_EACH (link, &(*node)->blockers)
			if (wait_class_of(parties->profile, (*node)->wait) == WAIT_CLASS_SERVER &&
			    link->blocker->role == BLOCKER_HOLDS)
				map_slot(&server_blockers, (uintptr_t)link->node);
	VEC_FOR_EACH (each, &parties->nodes) {
		struct party_node *node = *each;

		if (!node->wait)
			continue;
		if (ends_chains(parties, node, map_find(&server_blockers, (uintptr_t)node))) {
			node->side_wait = node->wait;
			node->wait = NULL;
			continue;
		}
		node->cause = NULL;
		VEC_FOR_EACH (link, &node->blockers)
			VEC_PUSH(&link->node->waiters, { .node = node, .blocker = link->blocker });
	}
}

void parties_link(struct parties *parties)
{
	VEC_FOR_EACH (kept, &parties->facts)
		if (kept->fact.type == FACT_DB_SESSION)
			node_of(parties, &kept->fact.session.party)->session = &kept->fact.session;
	link_threads(parties);
	VEC_FOR_EACH (kept, &parties->facts) {
		if (kept->fact.type == FACT_WAIT)
			link_wait(parties, kept);
		else if (kept->fact.type == FACT_CAUSE)
			link_cause(parties, &kept->fact.cause);
		else if (kept->fact.type == FACT_DB_SERVER)
			VEC_PUSH(&parties->servers, &kept->fact.server);
		else if (kept->fact.type == FACT_COVERAGE)
			VEC_PUSH(&parties->coverage, &kept->fact.coverage);
	}
	VEC_FOR_EACH (kept, &parties->facts)
		if (kept->fact.type == FACT_BLOCKING)
			link_blocker(parties, &kept->fact.blocking);
	link_waiters(parties);
}

static void sink_sample(struct sink *sink, const struct sample *sample)
{
	parties_add_sample(CONTAINER_OF(sink, struct parties_sink, sink)->parties, sample);
}

static void sink_event(struct sink *sink, const struct event *event)
{
	parties_add_event(CONTAINER_OF(sink, struct parties_sink, sink)->parties, event);
}

struct parties_sink parties_sink_for(struct parties *parties)
{
	return (struct parties_sink){ .sink = { .add = sink_sample, .add_event = sink_event },
				      .parties = parties };
}
