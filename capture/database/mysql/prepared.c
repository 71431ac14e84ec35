#include "capture/database/mysql/prepared.h"

#include <ctype.h>
#include <inttypes.h>

#define MAX_XID_PART 64
#define MAX_XID_DISTANCE_WORDS 48 /* from the pointer to the session, in MariaDB's transactions */
#define MAX_REFERENCES 8
#define MAX_KEPT_CONTEXTS 4096
#define MAX_TRANSACTIONS 200000

/* As the X/Open standard has it. */
struct xid {
	int64_t format;
	uint64_t global_len, branch_len;
	char data[2 * MAX_XID_PART];
};

static bool is_valid(const struct xid *xid)
{
	return xid->format >= 0 && xid->global_len && xid->global_len <= MAX_XID_PART &&
	       xid->branch_len <= MAX_XID_PART && strncmp(xid->data, "MySQLXid", 8) != 0;
}

/* Anything but plain characters is in hex, so that the statement means the same everywhere. */
static void add_part(struct buf *text, const char *part, size_t len)
{
	bool is_plain = true;

	for (size_t i = 0; i < len; i++)
		is_plain &= part[i] > 0 && (isalnum((uint8_t)part[i]) || strchr("-_.:", part[i]));
	buf_add_text(text, is_plain ? "'" : "X'");
	for (size_t i = 0; i < len; i++)
		buf_format(text, is_plain ? "%c" : "%02x", (uint8_t)part[i]);
	buf_add_char(text, '\'');
}

static string_id spell(const struct mysql_server *server, const struct xid *xid)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };

	if (!is_valid(xid))
		return 0;
	add_part(&text, xid->data, xid->global_len);
	buf_add_char(&text, ',');
	add_part(&text, xid->data + xid->global_len, xid->branch_len);
	buf_format(&text, ",%" PRId64, xid->format);
	return profile_add_temporary_string(server->profile, buf_slice(&text));
}

/* It lies within the transaction, where those that are not prepared have the format -1. */
static string_id mariadb_xid(const struct mysql_server *server, uint64_t transaction)
{
	uint64_t words[MAX_XID_DISTANCE_WORDS];
	size_t references = 0;
	struct xid xid;

	VEC_FOR_EACH (other, &server->sessions) {
		if (!other->transaction || !session_is_active(other) ||
		    references++ >= MAX_REFERENCES)
			continue;
		remote_read(&server->remote, other->transaction + server->transaction_owner_at,
			    words, sizeof(words));
		for (size_t i = 0; i < ARRAY_LEN(words); i++) {
			if (words[i] != UINT64_MAX)
				continue;
			remote_read(&server->remote,
				    transaction + server->transaction_owner_at + 8 * i, &xid,
				    sizeof(xid));
			if (is_valid(&xid))
				return spell(server, &xid);
		}
	}
	return 0;
}

static struct place mysql_xid_field(const struct mysql_server *server)
{
	return first_field_loaded_by(
		program_function(&server->program, "_Z15trx_is_mysql_xaPK5trx_t"), 8);
}

string_id xid_of_transaction(const struct mysql_server *server, uint64_t transaction)
{
	struct xid xid;

	if (server->is_mariadb)
		return mariadb_xid(server, transaction);
	remote_read(&server->remote,
		    remote_place(&server->remote, transaction, mysql_xid_field(server)), &xid,
		    sizeof(xid));
	return spell(server, &xid);
}

struct xids {
	VEC(struct xid) list;
};

/* Follows InnoDB's list of transactions as the function does that looks one up by its id. */
static void read_mysql_xids(const struct mysql_server *server, struct xids *xids)
{
	DATA_FLOW_TRACE(trace, program_function(&server->program, "_Z18trx_get_trx_by_xidPK5xid_t"),
			NULL);
	struct place xid_field = mysql_xid_field(server), first = { 0 };
	uint64_t next_at = 0, transaction;
	struct xid xid;

	for (const struct finding *found; !next_at && (found = data_flow_next(&trace));) {
		struct place object = place_object(found->field);

		if (found->kind != FOUND_LOAD || object.base != BASE_PROGRAM || !xid_field.base ||
		    place_field_offset(found->field) != xid_field.offsets[0])
			continue;
		if (!first.base)
			first = object;
		else if (places_are_equal(place_object(object), first))
			next_at = place_field_offset(object);
	}
	transaction = next_at ? remote_place(&server->remote, server->program.bias, first) : 0;
	for (size_t i = 0; transaction && i < MAX_TRANSACTIONS; i++) {
		remote_read(&server->remote, remote_place(&server->remote, transaction, xid_field),
			    &xid, sizeof(xid));
		if (is_valid(&xid) && xids->list.len < MAX_KEPT_CONTEXTS)
			VEC_PUSH(&xids->list, xid);
		transaction = remote_number(&server->remote, transaction + next_at, 8);
	}
}

/* A node of libstdc++'s std::map from a std::string to a pointer. */
struct map_node {
	uint64_t colour, parent, children[2];
	uint64_t key, key_len, short_key[2];
	uint64_t value;
};

/* The key is an id without its format, which only the transaction itself has. */
static string_id xid_with_key(const struct mysql_server *server, const struct xids *xids,
			      const struct map_node *node)
{
	char key[sizeof(struct xid) - offsetof(struct xid, global_len)];

	if (node->key_len > sizeof(key) ||
	    remote_read(&server->remote, node->key, key, node->key_len) != node->key_len)
		return 0;
	VEC_FOR_EACH (xid, &xids->list)
		if (node->key_len == 16 + xid->global_len + xid->branch_len &&
		    memcmp(key, (const char *)xid + offsetof(struct xid, global_len),
			   node->key_len) == 0)
			return spell(server, xid);
	return 0;
}

void kept_contexts_find(const struct mysql_server *server, struct kept_contexts *kept)
{
	enum { ROOT_AT = 16, CONTEXT_AT = 8 }; /* in the manager's map, and after a vtable */
	uint64_t manager = server_variable(server, "_ZN26MDL_context_backup_manager8m_singleE");
	uint64_t mark =
		server_class_mark(server, "_ZTVN26MDL_context_backup_manager18MDL_context_backupE");
	uint64_t root = manager && mark ? remote_number(&server->remote, manager + ROOT_AT, 8) : 0;
	struct addresses nodes = { 0 };
	struct xids xids = { 0 };
	struct map_node node;

	if (!root)
		return;
	read_mysql_xids(server, &xids);
	VEC_PUSH(&nodes.list, root);
	for (size_t i = 0; i < MIN(nodes.list.len, MAX_KEPT_CONTEXTS); i++) {
		remote_read(&server->remote, nodes.list.items[i], &node, sizeof(node));
		if (remote_number(&server->remote, node.value, 8) != mark)
			continue;
		for (size_t child = 0; child < 2; child++)
			if (node.children[child])
				VEC_PUSH(&nodes.list, node.children[child]);

		string_id xid = xid_with_key(server, &xids, &node);

		if (xid)
			VEC_PUSH(&kept->list, { .address = node.value + CONTEXT_AT, .xid = xid });
	}
	VEC_FREE(&nodes.list);
	VEC_FREE(&xids.list);
}
