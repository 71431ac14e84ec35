#include "capture/database/mysql/session_list.h"

#define MAX_ATTEMPTS 8
#define NOT_UNDERSTOOD "the server's list of sessions has a form that is not known"
#define KEEPS_CHANGING "the server's list of sessions was damaged, or kept changing"

/* MariaDB's struct ilink: a vtable, the address of the word that points here, and the next. */
enum { LINK_BACK_AT = 8, LINK_NEXT_AT = 16 };

/* MySQL's Prealloced_array, in a Global_THD_manager. */
#define PARTITION_COUNT 8
#define INLINE_SESSIONS 60
#define MAX_OLD_ARRAY_WORDS 512

static bool read_session(const struct mysql_server *server, uint64_t mark, uint64_t address,
			 uint64_t fields[SESSION_FIELD_COUNT])
{
	return remote_places(&server->remote, address, server->layout.fields, SESSION_FIELD_COUNT,
			     fields) &&
	       fields[SESSION_VTABLE] == mark;
}

static void keep_session(struct mysql_server *server, uint64_t address, const uint64_t *fields)
{
	size_t index = session_add(server, address);

	memcpy(server->sessions.items[index].fields, fields, SESSION_FIELD_COUNT * sizeof(*fields));
}

static void forget_sessions(struct mysql_server *server)
{
	server->sessions.len = 0;
	map_deinit(&server->index_by_address);
}

/* The list begins at the word of `server_threads` that its first link points back to. */
static uint64_t find_list_head(const struct mysql_server *server, uint64_t list, uint64_t size)
{
	for (uint64_t head = list; head < list + MIN(size, 64); head += 8) {
		uint64_t link = remote_number(&server->remote, head, 8);

		if (link && remote_number(&server->remote, link + LINK_BACK_AT, 8) == head)
			return head;
	}
	return 0;
}

/* It ends at a link inside `server_threads`. False if a session left it under our feet. */
static bool walk_mariadb_list(struct mysql_server *server, uint64_t mark, uint64_t list,
			      uint64_t size)
{
	uint64_t back = find_list_head(server, list, size), fields[SESSION_FIELD_COUNT];
	uint64_t link = remote_number(&server->remote, back, 8);

	while (link - list >= size) {
		if (!read_session(server, mark, link, fields) ||
		    fields[SESSION_LIST_BACK] != back || session_at(server, link) ||
		    server->sessions.len == MAX_SESSIONS)
			return false;
		keep_session(server, link, fields);
		back = link + LINK_NEXT_AT;
		link = fields[SESSION_LIST_NEXT];
	}
	return true;
}

static const char *read_mariadb_list(struct mysql_server *server, uint64_t mark)
{
	uint64_t size, list = program_address_of(&server->program, "server_threads", &size);
	struct place session = { .base = BASE_ARGUMENT };

	if (!list)
		return NOT_UNDERSTOOD;
	server->layout.fields[SESSION_LIST_BACK] = place_load(session, LINK_BACK_AT, 8);
	server->layout.fields[SESSION_LIST_NEXT] = place_load(session, LINK_NEXT_AT, 8);
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		if (walk_mariadb_list(server, mark, list, size))
			return NULL;
		forget_sessions(server);
	}
	return KEEPS_CHANGING;
}

static bool add_array(const struct mysql_server *server, uint64_t array, uint64_t count,
		      struct addresses *found)
{
	if (count > MAX_SESSIONS)
		return false;
	VEC_RESERVE(&found->list, found->list.len + count + 1);
	if (remote_read(&server->remote, array, found->list.items + found->list.len, count * 8) !=
	    count * 8)
		return false;
	found->list.len += count;
	return true;
}

/* Each is a key and a count, then its items. With a count of -1: an address, a size, a capacity. */
static bool read_partitions(const struct mysql_server *server, uint64_t manager,
			    struct addresses *found)
{
	struct {
		uint32_t memory_key;
		int32_t count;
		uint64_t words[INLINE_SESSIONS];
	} parts[PARTITION_COUNT];

	if (remote_read(&server->remote, manager, parts, sizeof(parts)) != sizeof(parts))
		return false;
	for (size_t i = 0; i < PARTITION_COUNT; i++) {
		if (parts[i].memory_key != parts[0].memory_key || parts[i].count < -1 ||
		    parts[i].count > INLINE_SESSIONS)
			return false;
		for (int32_t item = 0; item < parts[i].count; item++)
			VEC_PUSH(&found->list, parts[i].words[item]);
		if (parts[i].count < 0 &&
		    (parts[i].words[1] > parts[i].words[2] ||
		     !add_array(server, parts[i].words[0], parts[i].words[1], found)))
			return false;
	}
	return true;
}

/* The older form is a size, a capacity, room for some items, and the address of the items. */
static bool read_single_array(const struct mysql_server *server, uint64_t manager,
			      struct addresses *found)
{
	uint64_t words[MAX_OLD_ARRAY_WORDS];

	remote_read(&server->remote, manager, words, sizeof(words));
	if (words[0] > words[1] || words[1] > MAX_OLD_ARRAY_WORDS - 3)
		return false;
	return words[2 + words[1]] == manager + 16 &&
	       add_array(server, manager + 16, words[0], found);
}

/*
 * The arrays are sorted, so a session that comes or goes moves its neighbours. The list counts as
 * whole if it has as many sessions as the server has counted, before or after.
 */
static const char *read_mysql_list(struct mysql_server *server, uint64_t mark)
{
	const char *counter =
		program_exports(&server->program, "_ZN18Global_THD_manager16global_thd_countE")
			? "_ZN18Global_THD_manager16global_thd_countE"
			: "_ZN18Global_THD_manager23atomic_global_thd_countE";
	uint64_t manager = server_variable(server, "_ZN18Global_THD_manager11thd_managerE");
	uint64_t fields[SESSION_FIELD_COUNT];
	struct addresses found = { 0 };
	const char *why_not = NOT_UNDERSTOOD;

	for (int attempt = 0; manager && why_not && attempt < MAX_ATTEMPTS; attempt++) {
		uint64_t before = server_variable(server, counter);

		found.list.len = 0;
		if (!read_single_array(server, manager, &found) &&
		    !read_partitions(server, manager, &found))
			continue;
		why_not = found.list.len == before ||
					  found.list.len == server_variable(server, counter)
				  ? NULL
				  : KEEPS_CHANGING;
	}
	for (size_t i = 0; !why_not && i < found.list.len; i++)
		if (read_session(server, mark, found.list.items[i], fields))
			keep_session(server, found.list.items[i], fields);
	VEC_FREE(&found.list);
	return why_not;
}

const char *session_list_read(struct mysql_server *server)
{
	uint64_t mark = server_class_mark(server, "_ZTV3THD");

	if (!mark || !server->layout.fields[SESSION_ID].base ||
	    !server->layout.fields[SESSION_COMMAND].base)
		return "the server's exported functions do not reveal what a session holds";
	return (server->is_mariadb ? read_mariadb_list : read_mysql_list)(server, mark);
}

/* What a field pointed to may have been freed, unless the field is as it was. */
static void keep_if_same(const struct mysql_session *session, const uint64_t *fields,
			 enum session_field field, string_id *text)
{
	if (fields[field] != session->fields[field])
		*text = 0;
}

void session_list_reread(struct mysql_server *server)
{
	uint64_t mark = server_class_mark(server, "_ZTV3THD"), fields[SESSION_FIELD_COUNT];

	VEC_FOR_EACH (session, &server->sessions) {
		if (session->is_orphan)
			continue;
		session->is_gone = !read_session(server, mark, session->address, fields) ||
				   fields[SESSION_ID] != session->fields[SESSION_ID] ||
				   (server->is_mariadb && !fields[SESSION_LIST_BACK]);
		if (session->is_gone)
			continue;
		session->has_moved_on =
			memcmp(&fields[SESSION_TEXT], &session->fields[SESSION_TEXT],
			       (SESSION_IN_TRANSACTION - SESSION_TEXT) * sizeof(*fields)) != 0;
		keep_if_same(session, fields, SESSION_STATE, &session->shown.state);
		keep_if_same(session, fields, SESSION_DATABASE, &session->shown.database);
		keep_if_same(session, fields, SESSION_ACCOUNT, &session->shown.user);
		keep_if_same(session, fields, SESSION_ACCOUNT, &session->shown.host);
		memcpy(session->fields, fields, sizeof(fields));
	}
}
