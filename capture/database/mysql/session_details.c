#include "capture/database/mysql/session_details.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "capture/database/queries.h"
#include "capture/database/statement_copy.h"

#define BATCH_SIZE 64
#define NAME_SIZE 200 /* 64 characters of 3 bytes */
#define ACCOUNT_SIZE 128

/* Of the client protocol. */
enum {
	COMMAND_CONNECT = 11,
	COMMAND_BINLOG_DUMP = 18,
	COMMAND_DAEMON = 29,
	COMMAND_GTID_DUMP = 30,
	/* MariaDB's three kinds of replica threads */
	COMMAND_FIRST_REPLICA = 251,
	COMMAND_LAST_REPLICA = 253,
};

enum name { NAME_USER, NAME_HOST, NAME_DATABASE, NAME_STATE, NAME_COUNT };

struct copied_texts {
	uint8_t account[ACCOUNT_SIZE];
	char names[NAME_COUNT][NAME_SIZE];
	char statement[MAX_STATEMENT_LEN];
};

void sessions_find_threads(struct mysql_server *server)
{
	struct map by_id = { 0 };

	VEC_FOR_EACH (thread, &server->process->threads) {
		uint64_t *slot = map_slot(&by_id, thread->sample.connection_id);

		/* A pool may have moved the session to another thread while they were read. */
		*slot = *slot ? UINT64_MAX
			      : (uint64_t)(thread - server->process->threads.items) + 1;
	}
	VEC_FOR_EACH (session, &server->sessions) {
		const uint64_t *slot = map_find(&by_id, session->fields[SESSION_ID]);

		session->thread = NULL;
		if (session->fields[SESSION_ID] && slot && *slot != UINT64_MAX)
			session->thread = &server->process->threads.items[*slot - 1];
	}
	map_deinit(&by_id);
}

static uint64_t account_pointer(const struct copied_texts *copy, struct place place)
{
	uint64_t pointer = 0;

	if (place.base && place.offsets[0] <= ACCOUNT_SIZE - 8)
		memcpy(&pointer, copy->account + place.offsets[0], 8);
	return pointer;
}

struct piece_list {
	struct remote_piece pieces[BATCH_SIZE * (NAME_COUNT + 1)];
	size_t count;
};

static void batch_add(struct piece_list *batch, uint64_t addr, void *bytes, size_t len)
{
	if (addr && len)
		batch->pieces[batch->count++] =
			(struct remote_piece){ .addr = addr, .bytes = bytes, .len = len };
	else
		memset(bytes, 0, MIN(len, ACCOUNT_SIZE));
}

static void batch_read(const struct mysql_server *server, struct piece_list *batch)
{
	remote_read_pieces(&server->remote, batch->pieces, batch->count);
	batch->count = 0;
}

static size_t statement_len(const struct mysql_session *session)
{
	return session->fields[SESSION_TEXT]
		       ? MIN(session->fields[SESSION_TEXT_LEN], MAX_STATEMENT_LEN)
		       : 0;
}

static void read_batch(struct mysql_server *server, struct mysql_session *sessions, size_t count,
		       struct copied_texts *copies)
{
	const struct mysql_layout *layout = &server->layout;
	struct piece_list batch = { .count = 0 };
	uint64_t addrs[BATCH_SIZE][NAME_COUNT];

	for (size_t i = 0; i < count; i++)
		batch_add(&batch, sessions[i].fields[SESSION_ACCOUNT], copies[i].account,
			  ACCOUNT_SIZE);
	batch_read(server, &batch);
	for (size_t i = 0; i < count; i++) {
		addrs[i][NAME_USER] = account_pointer(&copies[i], layout->user);
		addrs[i][NAME_HOST] = account_pointer(&copies[i], layout->host);
		addrs[i][NAME_DATABASE] = sessions[i].fields[SESSION_DATABASE];
		addrs[i][NAME_STATE] = sessions[i].fields[SESSION_STATE];
		/* States, and the name "localhost", are constants that many sessions share. */
		for (size_t name = 0; name < NAME_COUNT; name++)
			if (!i || addrs[i][name] != addrs[i - 1][name])
				batch_add(&batch, addrs[i][name], copies[i].names[name], NAME_SIZE);
		batch_add(&batch, sessions[i].fields[SESSION_TEXT], copies[i].statement,
			  statement_len(&sessions[i]));
	}
	batch_read(server, &batch);
	for (size_t i = 1; i < count; i++)
		for (size_t name = 0; name < NAME_COUNT; name++)
			if (addrs[i][name] == addrs[i - 1][name])
				memcpy(copies[i].names[name], copies[i - 1].names[name], NAME_SIZE);
	/* A client's address stands in for its host name where that was not looked up. */
	for (size_t i = 0; i < count; i++)
		if (!copies[i].names[NAME_HOST][0])
			batch_add(&batch, account_pointer(&copies[i], layout->ip),
				  copies[i].names[NAME_HOST], NAME_SIZE);
	batch_read(server, &batch);
}

static void intern_texts(const struct mysql_server *server, struct mysql_session *session,
			 const struct copied_texts *copy)
{
	struct db_session *shown = &session->shown;
	struct slice statement = { copy->statement, statement_len(session) };

	shown->user = server_name_in(server, copy->names[NAME_USER], NAME_SIZE);
	shown->host = server_name_in(server, copy->names[NAME_HOST], NAME_SIZE);
	shown->database = server_name_in(server, copy->names[NAME_DATABASE], NAME_SIZE);
	shown->state = server_name_in(server, copy->names[NAME_STATE], NAME_SIZE);
	/* What could not be read, as in a core that lacks it, is zeroed. */
	if (statement.len && statement.ptr[0])
		shown->statement =
			statement_intern(server->profile, statement,
					 session->fields[SESSION_TEXT_LEN] > MAX_STATEMENT_LEN,
					 server->mode, SQL_MYSQL);
}

void session_texts_read(struct mysql_server *server)
{
	struct copied_texts *copies = must_alloc(BATCH_SIZE, sizeof(*copies));

	sessions_find_threads(server);
	for (size_t first = 0; first < server->sessions.len; first += BATCH_SIZE) {
		struct mysql_session *sessions = server->sessions.items + first;
		size_t count = MIN(BATCH_SIZE, server->sessions.len - first);

		read_batch(server, sessions, count, copies);
		for (size_t i = 0; i < count; i++)
			intern_texts(server, &sessions[i], &copies[i]);
	}
	free(copies);
}

PRINTF_LIKE(2)
static string_id formatted(const struct mysql_server *server, const char *format, ...)
{
	char text[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return profile_add_temporary_string(server->profile, slice_of(text));
}

/* Since the server last set the session's clock, as its process list counts. 0 if unknown. */
static int64_t time_in_command(const struct mysql_server *server,
			       const struct mysql_session *session)
{
	const uint64_t *fields = session->fields;

	if (!fields[SESSION_START_S] || fields[SESSION_FALSE_TIME] ||
	    fields[SESSION_START_S] > (uint64_t)server->now_ns / NS_PER_S ||
	    fields[SESSION_START_US] >= NS_PER_S / NS_PER_US)
		return 0;
	return MAX(1, server->now_ns - (int64_t)fields[SESSION_START_S] * NS_PER_S -
			      (int64_t)fields[SESSION_START_US] * NS_PER_US);
}

static void describe_orphan(const struct mysql_server *server, struct mysql_session *session)
{
	struct db_session *shown = &session->shown;

	shown->party.xid = session->prepared_xid;
	shown->flags = DB_SESSION_IN_TRANSACTION | DB_SESSION_BACKGROUND;
	shown->role = formatted(server, "prepared transaction");
	shown->release = formatted(server, "XA ROLLBACK %s",
				   profile_text(server->profile, session->prepared_xid));
	shown->release_effect = formatted(
		server,
		"which undoes it; if its coordinator has decided to commit it, use XA COMMIT");
}

/* MariaDB marks one only while it applies an event. */
static bool is_replica_thread(const struct mysql_session *session)
{
	uint64_t command = session->fields[SESSION_COMMAND];

	return session->fields[SESSION_IS_REPLICA] ||
	       (command >= COMMAND_FIRST_REPLICA && command <= COMMAND_LAST_REPLICA);
}

/* Sets the role of a session that is no ordinary client's. */
static void describe_role(const struct mysql_server *server, struct mysql_session *session)
{
	struct db_session *shown = &session->shown;
	uint64_t command = session->fields[SESSION_COMMAND];

	if (is_replica_thread(session)) {
		shown->flags |= DB_SESSION_BACKGROUND;
		shown->role = shown->role ? shown->role : formatted(server, "replica thread");
		shown->release_effect = formatted(server, "which stops replication");
	} else if (command == COMMAND_DAEMON) {
		shown->flags = DB_SESSION_BACKGROUND;
		shown->role = formatted(server, "background thread");
		shown->release = shown->cancel = 0;
	} else if (command == COMMAND_BINLOG_DUMP ||
		   (command == COMMAND_GTID_DUMP && !server->is_mariadb)) {
		shown->flags = 0;
		shown->role = formatted(server, "binary log sender");
	} else if (server->layout.user.base && !shown->user && command != COMMAND_CONNECT) {
		/* Of clients, only one that is logging in has no user. */
		shown->flags |= DB_SESSION_BACKGROUND;
	}
}

static void describe_connection(const struct mysql_server *server, struct mysql_session *session)
{
	struct db_session *shown = &session->shown;
	const struct observed_thread *thread = session->thread;
	uint64_t id = session->fields[SESSION_ID];
	/* A replica's threads never sleep, by their command. */
	bool is_active = is_replica_thread(session) ? session->fields[SESSION_TEXT]
						    : session_is_active(session);

	shown->party.connection_id = id;
	shown->party.tid = thread ? thread->tid : 0;
	shown->flags = (is_active ? DB_SESSION_ACTIVE : 0) |
		       (session->fields[SESSION_IN_TRANSACTION] ? DB_SESSION_IN_TRANSACTION : 0);
	shown->release = formatted(server, "KILL %" PRIu64, id);
	if (is_active) {
		shown->cancel = formatted(server, "KILL QUERY %" PRIu64, id);
		shown->statement_ns = time_in_command(server, session);
	} else {
		shown->state = is_replica_thread(session) ? shown->state : 0;
		shown->idle_ns = thread && thread->sample.asleep_ns
					 ? thread->sample.asleep_ns
					 : time_in_command(server, session);
	}
	/* MySQL's statements differ by their start alone, so SET TIMESTAMP can hide a change. */
	if (!server->is_mariadb && session->fields[SESSION_FALSE_TIME] && shown->statement &&
	    (!thread || thread->sample.query != shown->statement))
		shown->statement = formatted(server, CHANGED_STATEMENT);
	if (session->has_moved_on) {
		shown->statement = is_active ? formatted(server, CHANGED_STATEMENT) : 0;
		shown->last_statement = 0;
		shown->transaction_ns = 0;
	}
	if (session->prepared_xid && !is_active)
		shown->release_effect = formatted(
			server, "after which its prepared transaction still needs XA ROLLBACK %s",
			profile_text(server->profile, session->prepared_xid));
	describe_role(server, session);
	if (!(shown->flags & DB_SESSION_ACTIVE))
		shown->statement_ns = 0;
}

void session_details_finish(struct mysql_server *server)
{
	VEC_FOR_EACH (session, &server->sessions) {
		session->shown.party.pid = server->process->pid;
		(session->is_orphan ? describe_orphan : describe_connection)(server, session);
	}
}
