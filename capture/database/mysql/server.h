/*
 * What one snapshot has read of a MariaDB or MySQL server: its sessions, and who waits for whom.
 * The server runs on meanwhile, and none of its latches is taken. So any word may be stale or
 * wrong: every walk has a bound, and every object must prove what it is.
 */
#pragma once

#include "base/map.h"
#include "capture/database/remote.h"
#include "capture/database/statement_layout.h"
#include "capture/process/inspector.h"
#include "samples/wait.h"

#define MAX_SESSIONS 200000
#define TICKET_LIST_COUNT 3 /* for the statement, for the transaction, and explicit */

/* Of class THD. Any but the first two may be unknown, and then reads as 0. */
enum session_field {
	SESSION_VTABLE,
	SESSION_ID,
	/* These four differ from one statement to another. */
	SESSION_TEXT,
	SESSION_TEXT_LEN,
	SESSION_STAMP,
	SESSION_STAMP_REST,
	SESSION_IN_TRANSACTION,
	SESSION_COMMAND,
	SESSION_STATE,
	SESSION_START_S,
	SESSION_START_US,
	SESSION_FALSE_TIME, /* what SET TIMESTAMP has put in the place of the start */
	SESSION_DATABASE,
	SESSION_ACCOUNT, /* its Security_context */
	SESSION_IS_REPLICA,
	SESSION_INSTRUMENT, /* its thread in the performance schema */
	SESSION_AWAITED,    /* a ticket for a metadata lock, or another such object */
	SESSION_WAIT_OUTCOME,
	SESSION_TICKETS,
	SESSION_ENGINE_DATA = SESSION_TICKETS + TICKET_LIST_COUNT, /* InnoDB's */
	SESSION_ENGINE_IN_STATEMENT,
	SESSION_ENGINE_IN_TRANSACTION,
	SESSION_IS_COMMITTING,
	SESSION_NEXT_TO_COMMIT,
	/* MariaDB's list of sessions: the next one, and the address of the word that points here.
	 */
	SESSION_LIST_NEXT,
	SESSION_LIST_BACK,
	SESSION_FIELD_COUNT,
};

/* Where the server's program keeps things. Unknown places are zeroed. */
struct mysql_layout {
	bool is_derived;
	struct place fields[SESSION_FIELD_COUNT];
	struct place user, host, ip;   /* from the Security_context */
	struct place metadata_context; /* its address, from the session's */
	struct place engine_entry;     /* the address of the first engine's data */
	uint64_t engine_entry_size;
};

struct addresses {
	VEC(uint64_t) list;
};

struct mysql_session {
	uint64_t address; /* of its THD, or of the transaction that has none */
	uint64_t fields[SESSION_FIELD_COUNT];
	const struct observed_thread *thread; /* NULL if none serves it */
	uint64_t transaction;		      /* InnoDB's, if it may hold or want locks */
	bool is_gone;			      /* it ended between the two readings */
	bool has_moved_on;		      /* it began another statement between them */
	bool is_orphan;			      /* a prepared transaction without a connection */
	string_id prepared_xid;
	struct db_session shown;
};

struct found_blocker {
	size_t session; /* an index */
	struct blocker shown;
};

struct found_wait {
	size_t session;
	struct wait shown; /* without its waiter and blockers */
	size_t first_blocker, blocker_count;
};

/* The result of one reading. */
struct found_waits {
	VEC(struct found_wait) waits;
	VEC(struct found_blocker) blockers;
};

struct mysql_server {
	struct observed_process *process;
	struct server_program program;
	struct remote remote;
	struct profile *profile;
	enum query_mode mode;
	bool is_mariadb;
	int64_t now_ns; /* by the wall clock; 0 for a core */
	struct mysql_layout layout;
	uint64_t transaction_owner_at; /* where InnoDB's transactions point to their sessions, or 0
					*/

	VEC(struct mysql_session) sessions;
	struct map index_by_address;
	struct addresses read_locks; /* InnoDB's, by the last reading */
	struct found_waits found;    /* by the present reading; in the end, by both */
	VEC(struct coverage) coverage;
};

void mysql_server_deinit(struct mysql_server *server);
void found_waits_deinit(struct found_waits *found);

/* The session whose THD is there, or NULL. */
struct mysql_session *session_at(const struct mysql_server *server, uint64_t address);
/* Finds or adds one, which moves the others. Returns its index. */
size_t session_add(struct mysql_server *server, uint64_t address);
/* The one that stands for the prepared transaction with that id. Returns its index. */
size_t orphan_add(struct mysql_server *server, string_id xid);
/* Whether it runs a command. */
bool session_is_active(const struct mysql_session *session);
/* The server's own word for what it does; "" if there is none, or it changed between readings. */
const char *session_state(const struct mysql_server *server, const struct mysql_session *session);

static inline size_t session_index(const struct mysql_server *server,
				   const struct mysql_session *session)
{
	return session - server->sessions.items;
}

/* Adds a wait. The pointer lasts until the next one is added. */
struct wait *wait_add(struct mysql_server *server, size_t session, const char *kind,
		      uint64_t address);
/* Adds a blocker to the last wait, unless it has too many. `mode` and `phrase` may be NULL. */
void blocker_add(struct mysql_server *server, size_t session, enum blocker_role role,
		 const char *mode, const char *phrase);
/* Notes that the subject was looked at, or with `why_not`, that it could not be. That one stays. */
void coverage_add(struct mysql_server *server, const char *subject, const char *why_not);

/* The value of an exported variable, or 0. */
uint64_t server_variable(const struct mysql_server *server, const char *name);
/* Whether a pool of threads serves the connections, so that an idle one has no thread. */
bool server_has_pool(const struct mysql_server *server);
/* What objects of the class with that exported vtable begin with, or 0. */
uint64_t server_class_mark(const struct mysql_server *server, const char *vtable_name);
/* Interns a C string, which must end within `size` bytes and hold no control character. Else 0. */
string_id server_name_in(const struct mysql_server *server, const char *bytes, size_t size);

/*
 * Reads `len` bytes at each address into an array that the caller frees. What cannot be read, as at
 * an address of 0, is zeroed.
 */
void *server_read_each(const struct mysql_server *server, const uint64_t *addresses, size_t count,
		       size_t len);
