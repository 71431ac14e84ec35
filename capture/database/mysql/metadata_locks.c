#include "capture/database/mysql/metadata_locks.h"

#include "capture/database/mysql/layout.h"
#include "capture/database/mysql/metadata_rules.h"
#include "capture/database/mysql/prepared.h"

#define SUBJECT "metadata locks"
#define MAX_TICKETS 500000
#define MAX_TICKETS_PER_LIST 20000
#define MAX_QUEUED_BLOCKERS 4
#define MAX_OPEN_TABLES 100000
#define MAX_TABLE_CACHES 64
#define BATCH_SIZE 256

/* Of MDL_wait. A granted ticket joins its session's list only when that has woken. */
enum { OUTCOME_NONE, OUTCOME_GRANTED };

struct ticket {
	uint64_t address, context, lock, next;
	size_t session;
	uint32_t mode;
	bool is_held;
};

struct tickets {
	VEC(struct ticket) list;
};

static uint64_t word_at(const uint8_t *bytes, uint64_t offset)
{
	uint64_t word;

	memcpy(&word, bytes + offset, sizeof(word));
	return word;
}

/* Fills in the tickets, and zeroes the lock of any that is not one of its expected context. */
static void read_tickets(const struct mysql_server *server, const struct ticket_layout *layout,
			 struct ticket *tickets, size_t count)
{
	uint8_t bytes[BATCH_SIZE][MAX_TICKET_SIZE];
	struct remote_piece pieces[BATCH_SIZE];
	size_t len = MAX(MAX(layout->mode_at, layout->next_at),
			 MAX(layout->context_at, layout->lock_at)) +
		     8;

	for (size_t first = 0; first < count; first += BATCH_SIZE) {
		size_t batch = MIN(BATCH_SIZE, count - first);

		for (size_t i = 0; i < batch; i++)
			pieces[i] = (struct remote_piece){ .addr = tickets[first + i].address,
							   .bytes = bytes[i],
							   .len = len };
		remote_read_pieces(&server->remote, pieces, batch);
		for (size_t i = 0; i < batch; i++) {
			struct ticket *ticket = &tickets[first + i];
			bool is_one = word_at(bytes[i], 0) == layout->mark &&
				      word_at(bytes[i], layout->context_at) == ticket->context;

			ticket->mode = (uint32_t)word_at(bytes[i], layout->mode_at);
			ticket->next = word_at(bytes[i], layout->next_at);
			ticket->lock = is_one && ticket->mode < MAX_LOCK_MODES
					       ? word_at(bytes[i], layout->lock_at)
					       : 0;
		}
	}
}

static void expect_ticket(struct tickets *tickets, size_t session, uint64_t context,
			  uint64_t address, bool is_held)
{
	if (address && tickets->list.len < MAX_TICKETS)
		VEC_PUSH(&tickets->list, { .address = address,
					   .context = context,
					   .session = session,
					   .is_held = is_held });
}

static uint64_t context_of(const struct mysql_server *server, const struct mysql_session *session)
{
	return session->address + place_addend(server->layout.metadata_context);
}

/* MySQL moves the tickets of a prepared transaction to a context of its own. */
static void expect_tickets_of_orphans(struct mysql_server *server, struct tickets *held)
{
	struct kept_contexts kept = { 0 };

	kept_contexts_find(server, &kept);
	VEC_FOR_EACH (context, &kept.list)
		for (size_t list = 0; list < TICKET_LIST_COUNT; list++) {
			uint64_t session =
				context->address - place_addend(server->layout.metadata_context);

			expect_ticket(held, orphan_add(server, context->xid), context->address,
				      remote_place(&server->remote, session,
						   server->layout.fields[SESSION_TICKETS + list]),
				      true);
		}
	VEC_FREE(&kept.list);
}

/* All lists are walked abreast, so that each step is one batch of reads. */
static void read_held_tickets(struct mysql_server *server, const struct ticket_layout *layout,
			      struct tickets *tickets)
{
	size_t first = tickets->list.len;

	VEC_FOR_EACH (session, &server->sessions)
		for (size_t list = 0; !session->is_gone && list < TICKET_LIST_COUNT; list++)
			expect_ticket(tickets, session_index(server, session),
				      context_of(server, session),
				      session->fields[SESSION_TICKETS + list], true);
	expect_tickets_of_orphans(server, tickets);
	for (size_t step = 0; first < tickets->list.len && step < MAX_TICKETS_PER_LIST; step++) {
		size_t end = tickets->list.len;

		read_tickets(server, layout, tickets->list.items + first, end - first);
		for (; first < end; first++) {
			struct ticket ticket = tickets->list.items[first];

			if (ticket.lock)
				expect_ticket(tickets, ticket.session, ticket.context, ticket.next,
					      true);
		}
	}
}

/* By lock; then the held ones first, and the strongest first. */
static int compare_tickets(const void *one, const void *other)
{
	const struct ticket *a = one, *b = other;

	if (a->lock != b->lock)
		return COMPARE(a->lock, b->lock);
	if (a->is_held != b->is_held)
		return COMPARE(b->is_held, a->is_held);
	return a->mode != b->mode ? COMPARE(b->mode, a->mode) : COMPARE(a->session, b->session);
}

/* The tickets of one lock, in runs of one mode. */
struct lock_queue {
	const struct ticket *start, *end;
	struct run {
		const struct ticket *start, *end;
	} held[MAX_LOCK_MODES], queued[MAX_LOCK_MODES];
	struct lock_rules rules;
};

static size_t add_blockers(struct mysql_server *server, const struct lock_queue *queue,
			   const struct ticket *waiter, const char *kind, bool are_holders)
{
	const struct lock_rules *rules = &queue->rules;
	uint16_t excluded = (are_holders ? rules->held : rules->queued)[waiter->mode];
	size_t count = 0;

	for (size_t mode = rules->mode_count; mode--;) {
		struct run run = (are_holders ? queue->held : queue->queued)[mode];

		for (; excluded >> mode & 1 && run.start != run.end; run.start++) {
			if (run.start->session == waiter->session)
				continue;
			if (count++ >= MAX_QUEUED_BLOCKERS && !are_holders)
				return count;
			blocker_add(server, run.start->session,
				    are_holders ? BLOCKER_HOLDS : BLOCKER_QUEUED,
				    metadata_mode_name(rules, mode),
				    are_holders ? metadata_holder_phrase(rules, mode, kind) : NULL);
		}
	}
	return count;
}

static void add_waits_for_lock(struct mysql_server *server, const struct ticket_layout *layout,
			       struct lock_queue *queue)
{
	const char *named_by = NULL;
	string_id name = 0;

	queue->rules = lock_rules_read(server, layout, queue->start->lock);
	for (const struct ticket *ticket = queue->start; ticket < queue->end; ticket++) {
		if (ticket->is_held)
			continue;

		const char *state = session_state(server, &server->sessions.items[ticket->session]);
		const char *kind = metadata_lock_kind(state);
		const char *mode = metadata_mode_name(&queue->rules, ticket->mode);
		struct wait *wait = wait_add(server, ticket->session, kind, ticket->lock);

		if (state != named_by)
			name = metadata_lock_name(server, layout, ticket->lock, state);
		named_by = state;
		wait->object = name;
		wait->mode = mode ? profile_add_text(server->profile, mode) : 0;
		if (!add_blockers(server, queue, ticket, kind, true) &&
		    !add_blockers(server, queue, ticket, kind, false))
			wait->why_unknown = profile_add_text(
				server->profile, "no session in the server's list holds the lock");
	}
}

static void add_lock_waits(struct mysql_server *server, const struct ticket_layout *layout,
			   struct tickets *tickets)
{
	const struct ticket *end = tickets->list.items + tickets->list.len;

	VEC_SORT(&tickets->list, compare_tickets);
	for (const struct ticket *ticket = tickets->list.items; ticket < end;) {
		struct lock_queue queue = { .start = ticket };

		for (; ticket < end && ticket->lock == queue.start->lock; ticket++) {
			struct run *run =
				&(ticket->is_held ? queue.held
						  : queue.queued)[ticket->mode % MAX_LOCK_MODES];

			run->start = run->start ? run->start : ticket;
			run->end = ticket + 1;
		}
		queue.end = ticket;
		if (queue.start->lock && !ticket[-1].is_held)
			add_waits_for_lock(server, layout, &queue);
	}
}

/* The sessions that have an outdated table open. */
struct table_users {
	uint64_t share;
	VEC(size_t) sessions;
};

static void find_table_users(const struct mysql_server *server,
			     const struct table_users_layout *layout, struct table_users *users)
{
	/* MySQL's second load is from an array with a word for each of its table caches. */
	uint64_t caches = server->is_mariadb ? 1 : server_variable(server, "table_cache_instances");
	struct place first = layout->first_table;
	size_t left = MAX_OPEN_TABLES;

	users->sessions.len = 0;
	for (uint64_t cache = 0; cache < MIN(caches, MAX_TABLE_CACHES); cache++) {
		for (uint64_t table = remote_place(&server->remote, users->share, first);
		     table && left; left--) {
			const struct mysql_session *user = session_at(
				server, remote_number(&server->remote, table + layout->user_at, 8));

			if (user && users->sessions.len < server->sessions.len)
				VEC_PUSH(&users->sessions, session_index(server, user));
			table = remote_number(&server->remote, table + layout->next_at, 8);
		}
		first.offsets[1] += 8;
	}
}

/* A Wait_for_flush is a vtable, the waiter's context, and the table's TABLE_SHARE. */
static void add_flush_waits(struct mysql_server *server, const struct tickets *awaited)
{
	uint64_t mark = server_class_mark(server, "_ZTV14Wait_for_flush"), words[3];
	struct table_users_layout layout;
	struct table_users users = { 0 };
	bool is_derived = false;

	VEC_FOR_EACH (ticket, &awaited->list) {
		if (ticket->lock || ticket->is_held)
			continue;
		remote_read(&server->remote, ticket->address, words, sizeof(words));
		if (words[0] != mark || words[1] != ticket->context)
			continue;
		is_derived = is_derived || table_users_layout_derive(&server->program, &layout);
		if (is_derived && users.share != words[2]) {
			users.share = words[2];
			find_table_users(server, &layout, &users);
		}

		struct wait *wait = wait_add(server, ticket->session, "table flush", words[2]);

		if (!users.sessions.len)
			wait->why_unknown = profile_add_text(
				server->profile, "no session was found that has the table open");
		VEC_FOR_EACH (user, &users.sessions)
			if (*user != ticket->session)
				blocker_add(server, *user, BLOCKER_HOLDS, NULL,
					    "has a table open that must be closed for a flush");
	}
	VEC_FREE(&users.sessions);
}

void metadata_waits_find(struct mysql_server *server)
{
	const char *unreadable = "the server's exported functions do not reveal where they are";
	struct tickets tickets = { 0 };
	struct ticket_layout layout;

	coverage_add(server, SUBJECT, server->layout.metadata_context.base ? NULL : unreadable);
	VEC_FOR_EACH (session, &server->sessions)
		if (!session->is_gone && session->fields[SESSION_WAIT_OUTCOME] <= OUTCOME_GRANTED)
			expect_ticket(&tickets, session_index(server, session),
				      context_of(server, session), session->fields[SESSION_AWAITED],
				      session->fields[SESSION_WAIT_OUTCOME] == OUTCOME_GRANTED);
	if (tickets.list.len && ticket_layout_derive(server, &layout)) {
		read_tickets(server, &layout, tickets.list.items, tickets.list.len);
		add_flush_waits(server, &tickets);
		read_held_tickets(server, &layout, &tickets);
		add_lock_waits(server, &layout, &tickets);
	} else if (tickets.list.len) {
		coverage_add(server, SUBJECT, unreadable);
	}
	VEC_FREE(&tickets.list);
}
