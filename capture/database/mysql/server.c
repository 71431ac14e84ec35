#include "capture/database/mysql/server.h"

/* Of the client protocol. */
enum { COMMAND_SLEEP = 0 };

/* Many waiters times many holders must not grow without a bound. */
#define MAX_BLOCKERS 65536
#define MIN_BLOCKERS_PER_WAIT 4

void found_waits_deinit(struct found_waits *found)
{
	VEC_FREE(&found->waits);
	VEC_FREE(&found->blockers);
}

void mysql_server_deinit(struct mysql_server *server)
{
	VEC_FREE(&server->sessions);
	VEC_FREE(&server->read_locks.list);
	map_deinit(&server->index_by_address);
	found_waits_deinit(&server->found);
	VEC_FREE(&server->coverage);
}

struct mysql_session *session_at(const struct mysql_server *server, uint64_t address)
{
	const uint64_t *index = map_find(&server->index_by_address, address);

	return index && !server->sessions.items[*index].is_gone ? &server->sessions.items[*index]
								: NULL;
}

size_t session_add(struct mysql_server *server, uint64_t address)
{
	const uint64_t *index = map_find(&server->index_by_address, address);

	if (index)
		return *index;
	*map_slot(&server->index_by_address, address) = server->sessions.len;
	VEC_PUSH(&server->sessions, { .address = address });
	return server->sessions.len - 1;
}

size_t orphan_add(struct mysql_server *server, string_id xid)
{
	for (size_t i = server->sessions.len; i-- && server->sessions.items[i].is_orphan;)
		if (server->sessions.items[i].prepared_xid == xid)
			return i;
	VEC_PUSH(&server->sessions, { .is_orphan = true, .prepared_xid = xid });
	return server->sessions.len - 1;
}

bool session_is_active(const struct mysql_session *session)
{
	return !session->is_gone &&
	       (session->fields[SESSION_COMMAND] != COMMAND_SLEEP || session->fields[SESSION_TEXT]);
}

const char *session_state(const struct mysql_server *server, const struct mysql_session *session)
{
	return profile_text(server->profile, session->shown.state);
}

struct wait *wait_add(struct mysql_server *server, size_t session, const char *kind,
		      uint64_t address)
{
	struct found_waits *found = &server->found;

	VEC_PUSH(&found->waits,
		 { .session = session,
		   .shown = { .kind = profile_add_text(server->profile, kind), .address = address },
		   .first_blocker = found->blockers.len });
	return &found->waits.items[found->waits.len - 1].shown;
}

void blocker_add(struct mysql_server *server, size_t session, enum blocker_role role,
		 const char *mode, const char *phrase)
{
	struct found_waits *found = &server->found;
	struct found_wait *wait = &found->waits.items[found->waits.len - 1];

	if (found->blockers.len >= MAX_BLOCKERS && wait->blocker_count >= MIN_BLOCKERS_PER_WAIT)
		return;
	for (size_t i = wait->first_blocker; i < found->blockers.len; i++)
		if (found->blockers.items[i].session == session)
			return;
	VEC_PUSH(&found->blockers,
		 { .session = session,
		   .shown = { .role = role,
			      .mode = mode ? profile_add_text(server->profile, mode) : 0,
			      .phrase = phrase ? profile_add_text(server->profile, phrase) : 0 } });
	wait->blocker_count++;
}

void coverage_add(struct mysql_server *server, const char *subject, const char *why_not)
{
	struct coverage added = {
		.pid = server->process->pid,
		.subject = profile_add_text(server->profile, subject),
		.why_not = why_not ? profile_add_text(server->profile, why_not) : 0,
	};

	VEC_FOR_EACH (known, &server->coverage) {
		if (known->subject != added.subject)
			continue;
		if (!known->why_not)
			*known = added;
		return;
	}
	VEC_PUSH(&server->coverage, added);
}

uint64_t server_variable(const struct mysql_server *server, const char *name)
{
	return remote_place(&server->remote, server->program.bias,
			    program_variable(&server->program, name));
}

bool server_has_pool(const struct mysql_server *server)
{
	return server_variable(server, "thread_handling") == POOL_OF_THREADS;
}

uint64_t server_class_mark(const struct mysql_server *server, const char *vtable_name)
{
	uint64_t vtable = program_address_of(&server->program, vtable_name, NULL);

	/* The C++ ABI puts two words before the functions. */
	return vtable ? vtable + 16 : 0;
}

string_id server_name_in(const struct mysql_server *server, const char *bytes, size_t size)
{
	size_t len = 0;

	while (len < size && (uint8_t)bytes[len] >= ' ')
		len++;
	if (!len || len == size || bytes[len])
		return 0;
	return profile_add_temporary_string(server->profile, (struct slice){ bytes, len });
}

void *server_read_each(const struct mysql_server *server, const uint64_t *addresses, size_t count,
		       size_t len)
{
	struct remote_piece *pieces = must_alloc(count + 1, sizeof(*pieces));
	char *bytes = must_alloc(count + 1, len);
	size_t piece_count = 0;

	for (size_t i = 0; i < count; i++)
		if (addresses[i])
			pieces[piece_count++] = (struct remote_piece){ .addr = addresses[i],
								       .bytes = bytes + i * len,
								       .len = len };
	remote_read_pieces(&server->remote, pieces, piece_count);
	free(pieces);
	return bytes;
}
