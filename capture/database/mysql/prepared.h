/* Prepared XA transactions, which keep their locks after their clients have gone. */
#pragma once

#include "capture/database/mysql/server.h"

/* The id of an InnoDB transaction, as XA ROLLBACK takes it. 0 unless a client gave it one. */
string_id xid_of_transaction(const struct mysql_server *server, uint64_t transaction);

/* An MDL_context in which MySQL keeps the metadata locks of such a transaction. */
struct kept_context {
	uint64_t address;
	string_id xid;
};

struct kept_contexts {
	VEC(struct kept_context) list;
};

void kept_contexts_find(const struct mysql_server *server, struct kept_contexts *kept);
