#include "capture/database/mysql/innodb_waits.h"

#include "capture/database/mysql/innodb_lock.h"
#include "capture/database/mysql/prepared.h"
#include "capture/database/mysql/transactions.h"

#define INDEX_WORDS 8 /* of a dict_index_t, among which is its table */
#define FIRST_LOCK_WORD 8
#define LAST_LOCK_WORD 24
#define MAX_LOCKS 100000
#define MAX_LOCKS_PER_TRANSACTION 2000

struct waiter {
	size_t session;
	uint64_t lock;
	/* InnoDB keeps one of its blockers in a word beside that lock's address. */
	uint64_t neighbours[2];
	uint64_t table;
};

struct search {
	struct mysql_server *server;
	struct innodb_locks locks;
	VEC(struct waiter) waiters;
	size_t awaited_word; /* in a transaction; 0 until one is seen to wait */
	uint64_t lock_list_at;
	/* The transactions with locks on the waiters' tables. True once all their locks are read.
	 */
	struct map is_whole;
	struct map table_names;
	struct addresses held, queued; /* the locks in their lists */
};

static void learn_awaited_word(struct search *search, uint64_t transaction, const uint64_t *front)
{
	bool has_unknown_form = false;

	search->awaited_word =
		innodb_awaited_word(&search->locks, transaction, front, &has_unknown_form);
	if (has_unknown_form)
		coverage_add(search->server, INNODB_LOCKS,
			     "one of them has a form that is not known");
}

static void find_waiters(struct search *search)
{
	const struct mysql_server *server = search->server;
	size_t count = server->sessions.len;
	uint64_t *addresses = must_alloc(count + 1, sizeof(*addresses));

	for (size_t i = 0; i < count; i++) {
		const struct mysql_session *session = &server->sessions.items[i];

		if (session_is_active(session) && !session->fields[SESSION_AWAITED])
			addresses[i] = session->transaction;
	}

	uint64_t(*fronts)[TRANSACTION_FRONT_WORDS] =
		server_read_each(server, addresses, count, sizeof(*fronts));

	for (size_t i = 0; i < count && !search->awaited_word; i++)
		if (addresses[i])
			learn_awaited_word(search, addresses[i], fronts[i]);
	for (size_t i = 0; i < count; i++)
		addresses[i] = search->awaited_word ? fronts[i][search->awaited_word] : 0;
	innodb_locks_read(&search->locks, addresses, count);
	for (size_t i = 0; i < count; i++) {
		if (!addresses[i])
			continue;

		struct innodb_lock lock = innodb_lock_at(&search->locks, addresses[i]);
		const uint64_t *word = &fronts[i][search->awaited_word];

		if (lock.is_waiting && lock.transaction == server->sessions.items[i].transaction)
			VEC_PUSH(&search->waiters, { .session = i,
						     .lock = lock.address,
						     .neighbours = { word[-1], word[1] } });
	}
	free(fronts);
	free(addresses);
}

/*
 * The first and the last of its locks, side by side. MariaDB has some locks inside the transaction,
 * whose links can look the same, but those come before the list.
 */
static void learn_lock_list(struct search *search, uint64_t transaction)
{
	const struct mysql_server *server = search->server;
	size_t count = server->transaction_owner_at / 8;
	uint64_t words[MAX_TRANSACTION_SIZE / 8];

	remote_read(&server->remote, transaction, words, 8 * count);
	for (size_t i = count - 1; i > 1 && !search->lock_list_at; i--) {
		if (!is_pointer(words[i - 1]) || !is_pointer(words[i]))
			continue;

		struct innodb_lock first = innodb_lock_at(&search->locks, words[i - 1]);
		struct innodb_lock last = innodb_lock_at(&search->locks, words[i]);

		if (first.transaction == transaction && last.transaction == transaction &&
		    !first.previous && !last.next)
			search->lock_list_at = 8 * (i - 1);
	}
}

/* Adds all transactions in the queue that this table lock is in. */
static void follow_table_queue(struct search *search, struct innodb_lock start)
{
	struct map seen = { 0 };

	for (int goes_back = 0; goes_back < 2; goes_back++) {
		struct innodb_lock lock = start;

		do {
			uint64_t next = goes_back ? lock.previous_on_table : lock.next_on_table;

			map_slot(&search->is_whole, lock.transaction);
			*map_slot(&seen, lock.address) = true;
			if (!next || map_find(&seen, next) || search->locks.list.len >= MAX_LOCKS)
				break;
			lock = innodb_lock_at(&search->locks, next);
		} while (lock.transaction && lock.table == start.table);
	}
	map_deinit(&seen);
	*map_slot(&search->table_names, start.table) =
		innodb_table_name(search->server, start.table);
}

/* The waiter's own lock on the table of the row that it waits for. */
static struct innodb_lock table_lock_of(struct search *search, struct innodb_lock waiting)
{
	const struct remote *remote = &search->server->remote;
	uint64_t words[INDEX_WORDS];
	uint64_t next = remote_number(remote, waiting.transaction + search->lock_list_at, 8);

	remote_read(remote, waiting.index, words, sizeof(words));
	for (size_t step = 0; next && step < MAX_LOCKS_PER_TRANSACTION; step++) {
		struct innodb_lock lock = innodb_lock_at(&search->locks, next);

		if (lock.transaction != waiting.transaction || search->locks.list.len >= MAX_LOCKS)
			break;
		for (size_t i = 0; lock.is_on_table && i < INDEX_WORDS; i++)
			if (words[i] == lock.table)
				return lock;
		next = lock.next;
	}
	return (struct innodb_lock){ 0 };
}

static void find_tables(struct search *search)
{
	struct map table_by_index = { 0 };

	VEC_FOR_EACH (waiter, &search->waiters) {
		struct innodb_lock lock = innodb_lock_at(&search->locks, waiter->lock);
		uint64_t index = lock.index;

		waiter->table = lock.is_on_table ? lock.table : *map_slot(&table_by_index, index);
		if (!waiter->table && search->lock_list_at) {
			lock = table_lock_of(search, lock);
			waiter->table = *map_slot(&table_by_index, index) = lock.table;
		}
		if (waiter->table && !map_find(&search->table_names, waiter->table))
			follow_table_queue(search, lock);
	}
	map_deinit(&table_by_index);
}

/* All lists are walked abreast, so that each step is one batch of reads. */
static void read_lock_lists(struct search *search)
{
	struct addresses owners = { 0 }, heads = { 0 };
	struct map seen = { 0 };

	for (size_t i = 0; search->lock_list_at && i < search->is_whole.slot_count; i++) {
		if (!search->is_whole.slots[i].used)
			continue;
		VEC_PUSH(&owners.list, search->is_whole.slots[i].key);
		VEC_PUSH(&heads.list, search->is_whole.slots[i].key + search->lock_list_at);
	}

	size_t count = owners.list.len;
	uint64_t *nexts = server_read_each(search->server, heads.list.items, count, sizeof(*nexts));

	for (size_t step = 0; count && step < MAX_LOCKS_PER_TRANSACTION && seen.len < MAX_LOCKS;
	     step++) {
		size_t left = 0;

		innodb_locks_read(&search->locks, nexts, count);
		for (size_t i = 0; i < count; i++) {
			struct innodb_lock lock = innodb_lock_at(&search->locks, nexts[i]);

			if (lock.transaction != owners.list.items[i] ||
			    (*map_slot(&seen, lock.address))++)
				continue;
			VEC_PUSH(&(lock.is_waiting ? &search->queued : &search->held)->list,
				 lock.address);
			*map_slot(&search->is_whole, lock.transaction) = !lock.next;
			owners.list.items[left] = lock.transaction;
			nexts[left] = lock.next;
			left += lock.next != 0;
		}
		count = left;
	}
	free(nexts);
	map_deinit(&seen);
	VEC_FREE(&heads.list);
	VEC_FREE(&owners.list);
}

/* The index of the session that a transaction belongs to, or of one that stands for it; or -1. */
static ssize_t session_of(struct search *search, struct map *known, uint64_t transaction)
{
	struct mysql_server *server = search->server;
	uint64_t *slot = map_slot(known, transaction);

	if (*slot)
		return (ssize_t)*slot - 2;

	uint64_t owner =
		remote_number(&server->remote, transaction + server->transaction_owner_at, 8);
	struct mysql_session *session = session_at(server, owner);
	/* MySQL gives a transaction its id when it begins, and MariaDB when it is prepared. */
	string_id xid = !owner || (session && server->is_mariadb)
				? xid_of_transaction(server, transaction)
				: 0;

	if (session)
		session->prepared_xid = xid;
	*slot = session ? session_index(server, session) + 2
		: xid	? orphan_add(server, xid) + 2
			: 1;
	return (ssize_t)*slot - 2;
}

static const struct innodb_lock *known_lock(const struct search *search, uint64_t address)
{
	return &search->locks.list.items[*map_find(&search->locks.index_by_address, address)];
}

static uint64_t subject_of(const struct innodb_lock *lock)
{
	return lock->is_on_table ? lock->table : lock->page;
}

/* The locks on each table and page, as chains of indexes plus one into `locks`. */
struct lock_index {
	const struct addresses *locks;
	struct map first;
	size_t *next;
};

static void lock_index_init(struct lock_index *index, const struct search *search,
			    const struct addresses *locks)
{
	*index = (struct lock_index){ .locks = locks,
				      .next = must_alloc(locks->list.len + 1, sizeof(size_t)) };
	for (size_t i = 0; i < locks->list.len; i++) {
		uint64_t *first = map_slot(&index->first,
					   subject_of(known_lock(search, locks->list.items[i])));

		index->next[i] = *first;
		*first = i + 1;
	}
}

static void lock_index_deinit(struct lock_index *index)
{
	map_deinit(&index->first);
	free(index->next);
}

struct naming {
	struct lock_index held, queued;
	struct map sessions; /* by transaction */
};

static bool is_named_by_innodb(const struct waiter *waiter, uint64_t transaction)
{
	return transaction == waiter->neighbours[0] || transaction == waiter->neighbours[1];
}

/* Returns whether any lock is in the way, even one that has no session. */
static bool add_blockers(struct search *search, struct naming *naming, const struct waiter *waiter,
			 uint32_t row, enum blocker_role role)
{
	const struct lock_index *index = role == BLOCKER_HOLDS ? &naming->held : &naming->queued;
	const struct innodb_lock *waiting = known_lock(search, waiter->lock);
	const uint64_t *first = map_find(&index->first, subject_of(waiting));
	bool is_any = false;

	for (size_t at = first ? *first : 0; at; at = index->next[at - 1]) {
		const struct innodb_lock *other =
			known_lock(search, index->locks->list.items[at - 1]);

		/* Which of the waiting requests is ahead only InnoDB's word tells. */
		if ((role == BLOCKER_QUEUED && !is_named_by_innodb(waiter, other->transaction)) ||
		    !innodb_lock_must_wait(&search->locks, waiting, row, other))
			continue;

		ssize_t session = session_of(search, &naming->sessions, other->transaction);

		is_any = true;
		if (session >= 0 && (size_t)session != waiter->session)
			blocker_add(search->server, session, role, innodb_lock_mode_name(other),
				    NULL);
	}
	return is_any;
}

/* A transaction with very many locks is not searched, but InnoDB's own word for it is taken. */
static bool add_unsearched_blocker(struct search *search, struct naming *naming,
				   const struct waiter *waiter)
{
	for (size_t i = 0; i < ARRAY_LEN(waiter->neighbours); i++) {
		const uint64_t *is_whole = map_find(&search->is_whole, waiter->neighbours[i]);

		if (!is_whole || *is_whole)
			continue;

		ssize_t session = session_of(search, &naming->sessions, waiter->neighbours[i]);

		if (session >= 0 && (size_t)session != waiter->session)
			blocker_add(search->server, session, BLOCKER_HOLDS, NULL, NULL);
		return true;
	}
	return false;
}

static void add_wait(struct search *search, struct naming *naming, const struct waiter *waiter)
{
	struct mysql_server *server = search->server;
	const struct innodb_lock *lock = known_lock(search, waiter->lock);
	const uint64_t *name = map_find(&search->table_names, waiter->table);
	size_t blockers_before = server->found.blockers.len;
	uint32_t row = 0;

	if (!lock->is_on_table && !innodb_lock_row(&search->locks, lock, &row))
		return;

	/* A row has no address, so a number is made of its space, its page and its place there. */
	struct wait *wait = wait_add(
		server, waiter->session, lock->is_on_table ? "table lock" : "row lock",
		lock->is_on_table ? lock->table : (lock->page << 14 | lock->page >> 50) ^ row);
	bool is_held = add_blockers(search, naming, waiter, row, BLOCKER_HOLDS);

	is_held |= add_unsearched_blocker(search, naming, waiter);
	is_held = is_held || add_blockers(search, naming, waiter, row, BLOCKER_QUEUED);
	wait->object = name ? *name : 0;
	wait->mode = profile_add_text(server->profile, innodb_lock_mode_name(lock));
	if (server->found.blockers.len == blockers_before)
		wait->why_unknown = profile_add_text(
			server->profile,
			is_held ? "the holder is a transaction without a connection, as one that is rolled back after a restart"
				: "the lock in its way was not found");
}

static void add_waits(struct search *search)
{
	struct naming naming = { 0 };

	for (size_t i = 0; i < MIN(search->waiters.len, 8) && !search->lock_list_at; i++)
		learn_lock_list(search,
				known_lock(search, search->waiters.items[i].lock)->transaction);
	find_tables(search);
	read_lock_lists(search);
	lock_index_init(&naming.held, search, &search->held);
	lock_index_init(&naming.queued, search, &search->queued);
	VEC_FOR_EACH (waiter, &search->waiters)
		add_wait(search, &naming, waiter);
	lock_index_deinit(&naming.held);
	lock_index_deinit(&naming.queued);
	map_deinit(&naming.sessions);
}

void innodb_waits_find(struct mysql_server *server)
{
	struct search search = { .server = server };
	bool is_known = innodb_locks_init(&search.locks, server);

	coverage_add(server, INNODB_LOCKS,
		     is_known ? NULL : "the server's exported functions do not reveal their form");
	if (is_known && server->transaction_owner_at) {
		/* A second reading will want the same, and one batch is cheaper than a walk. */
		innodb_locks_read(&search.locks, server->read_locks.list.items,
				  server->read_locks.list.len);
		find_waiters(&search);
	}
	if (search.waiters.len)
		add_waits(&search);
	server->read_locks.list.len = 0;
	VEC_FOR_EACH (lock, &search.locks.list)
		VEC_PUSH(&server->read_locks.list, lock->address);
	innodb_locks_deinit(&search.locks);
	VEC_FREE(&search.waiters);
	VEC_FREE(&search.held.list);
	VEC_FREE(&search.queued.list);
	map_deinit(&search.is_whole);
	map_deinit(&search.table_names);
}
