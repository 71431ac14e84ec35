/*
 * Who waits for whom at the moment of a snapshot, and what else is known of those parties.
 *
 * A reader fills these structs and emits them as events, so they are saved, filtered and masked
 * as any event is. It emits them in any order, before the snapshot ends. Any field may be unknown,
 * and is then 0. Texts are for people, in lower case, and name only what was read.
 */
#pragma once

#include "samples/sample.h"

/*
 * A process, a thread, a database session or a transaction. Give every id that is known: two
 * parties are the same if they have the same pid and share one other id. A party with a pid alone
 * is the whole process. A PostgreSQL backend has its pid as pid, tid and connection_id.
 */
struct party {
	int32_t pid, tid;
	uint64_t connection_id;
	uint64_t goroutine;
	string_id xid; /* as the server's own statements spell it */
};

/* Kinds of wait, beside the LOCK_KIND_ names. Stored, so never reworded. A reader may add others.
 */
#define WAIT_KIND_FLOCK "flock"
#define WAIT_KIND_FILE_LOCK "fcntl lock"
#define WAIT_KIND_PIPE "pipe"
#define WAIT_KIND_SOCKET "socket"
#define WAIT_KIND_CHILD "child"
#define WAIT_KIND_FILE "file"
#define WAIT_KIND_CGROUP "cgroup"
#define WAIT_KIND_GIL "GIL"
#define WAIT_KIND_GO_MUTEX "sync.Mutex"
#define WAIT_KIND_GO_RWMUTEX "sync.RWMutex"
#define WAIT_KIND_CHANNEL "channel"

/* Modes of the kinds above. A lock's mode is the server's own word, such as "exclusive". */
#define WAIT_MODE_READ "read"
#define WAIT_MODE_WRITE "write"
#define WAIT_MODE_FLUSH "flush"
#define WAIT_MODE_FROZEN "frozen"
#define WAIT_MODE_THROTTLED "throttled"

/* The numbers of all enums here are stored on disk. Append only. */

enum blocker_role {
	BLOCKER_HOLDS = 0,
	BLOCKER_QUEUED = 1,  /* it holds nothing, but its request is ahead in the queue */
	BLOCKER_SERVES = 2,  /* it has work to do first: a pipe's other end, a commit's leader */
	BLOCKER_GUESSED = 3, /* only a candidate, where the true blocker could not be read */
};

struct blocker {
	struct party party;
	enum blocker_role role;
	string_id mode; /* that it holds or asks for */
	/* Stands for "holds a MODE KIND on OBJECT" where that is not apt: "leads the group commit".
	 */
	string_id phrase;
};

enum wait_flag {
	WAIT_DEADLOCKED = 1, /* part of a proved cycle that no timeout or detector will end */
	WAIT_FOR_WORK = 2,   /* usual for an idle thread, as reading an empty socket is */
};

/*
 * A party has at most one wait of each kind. Where it has several, as a session that waits for a
 * row does on a condition variable, the reports follow the one that says most.
 */
struct wait {
	struct party waiter;
	string_id kind;	  /* a noun: "metadata lock", "row lock", "mutex" */
	string_id object; /* "shop.orders", a path, a symbol */
	string_id mode;	  /* that it asks for */
	uint64_t address; /* tells apart objects of one name, and stands for a missing name */
	int64_t waited_ns;
	uint32_t flags;
	/*
	 * None means that they are unknown. Give every holder, but of a long queue only a few: the
	 * head, or the nearest.
	 */
	const struct blocker *blockers;
	size_t blocker_count;
	string_id why_unknown; /* a clause: "this version does not record the holder" */
};

enum db_session_flag {
	DB_SESSION_ACTIVE = 1, /* it runs a statement, even if the text could not be read */
	DB_SESSION_IN_TRANSACTION = 2,
	/* One of the server's own, which does not count against max_connections. */
	DB_SESSION_BACKGROUND = 4,
};

/* A session in a server's own list, with or without a thread, or a transaction that has none. */
struct db_session {
	struct party party;
	int32_t server_pid; /* of its db_server, if that is not party.pid */
	uint32_t flags;
	string_id role; /* for all but clients: "replica worker 3", "prepared transaction" */
	string_id user, host, database;
	string_id state;		     /* the server's own state or wait event */
	string_id statement, last_statement; /* masked by the reader, unless the mode is raw */
	int64_t statement_ns, transaction_ns, idle_ns; /* ages */
	/* Statements that can be run as they are, without a semicolon. */
	string_id release; /* frees all that it holds: "KILL 19" */
	string_id cancel;  /* ends only its statement: "KILL QUERY 19" */
	/* What `release` costs, if not just the open transaction: "which stops replication". */
	string_id release_effect;
};

struct db_server {
	int32_t pid; /* PostgreSQL's is the postmaster's */
	string_id name, version;
	uint64_t max_connections; /* that an ordinary user can get */
};

#define CAUSE_FULL_DISK "full disk"

/* A reason for a stall that is no party, and that a reader has proved. */
struct cause {
	struct party
		party; /* whose wait it explains; zeroed if it concerns the server as a whole */
	int32_t server_pid;
	string_id name;	   /* a few words that programs may compare: "semi-sync" */
	string_id text;	   /* whole sentences */
	string_id advice;  /* whole sentences */
	string_id release; /* a statement that ends the stall, and can be run as it is */
};

/* "Nothing waits" is said only of what was looked at, so every reader says what that was. */
struct coverage {
	int32_t pid;
	string_id subject; /* a plural noun: "metadata locks" */
	string_id why_not; /* a clause; 0 if it was looked at */
};

/* Where a reader's findings go. It borrows both. */
struct fact_sink {
	struct profile *profile;
	struct sink *sink;
	int64_t time_ns; /* of the snapshot, as its samples have it */
};

/* `waiter` is the sample of the waiting thread, by which filters select it. It may be NULL. */
void emit_wait(const struct fact_sink *to, const struct wait *wait, const struct sample *waiter);
void emit_db_session(const struct fact_sink *to, const struct db_session *session);
void emit_db_server(const struct fact_sink *to, const struct db_server *server);
void emit_cause(const struct fact_sink *to, const struct cause *cause);
void emit_coverage(const struct fact_sink *to, const struct coverage *coverage);

/* One blocker of the wait that `waiter` has of that kind. */
struct blocking {
	struct party waiter;
	string_id kind;
	struct blocker blocker;
};

enum fact_type {
	FACT_NONE,
	FACT_WAIT, /* without its blockers, which are facts of their own */
	FACT_BLOCKING,
	FACT_DB_SESSION,
	FACT_DB_SERVER,
	FACT_CAUSE,
	FACT_COVERAGE,
};

struct fact {
	enum fact_type type;
	union {
		struct wait wait;
		struct blocking blocking;
		struct db_session session;
		struct db_server server;
		struct cause cause;
		struct coverage coverage;
	};
};

/*
 * Reads back what was emitted; any other event gives FACT_NONE. Any EVENT_LOCK_WAIT is a wait, and
 * its `peer`, if it has one, is a further blocker. So is an EVENT_FACT with EVENT_IN_SNAPSHOT: a
 * wait that a filter did not select, but through which a chain may lead.
 */
struct fact fact_of_event(const struct profile *profile, const struct event *event);

/* Whether the field holds a statement that has to be masked. */
bool is_statement_field(const struct profile *profile, const struct event *event,
			const struct event_field *field);
