/* What a metadata lock is called, and which of its modes exclude each other. */
#pragma once

#include "capture/database/mysql/server.h"

#define MAX_LOCK_MODES 16
#define MAX_TICKET_SIZE 128

struct ticket_layout {
	uint64_t mark; /* that a ticket begins with */
	uint64_t mode_at, context_at, lock_at, next_at;
	uint64_t name_at;     /* in a lock: a byte for its kind, a schema and a name */
	uint64_t strategy_at; /* in a lock */
	/* MySQL chooses among several orders for its queues. */
	struct place queue_order;
	uint64_t queue_rules_at, queue_rules_size;
};

/* False if the program's code does not tell. */
bool ticket_layout_derive(const struct mysql_server *server, struct ticket_layout *layout);

/* For each mode that is asked for, the bits of the modes that it must wait for. */
struct lock_rules {
	uint16_t held[MAX_LOCK_MODES], queued[MAX_LOCK_MODES];
	size_t mode_count; /* 0 if the rules could not be read */
	bool is_backup_lock;
};

/* Reads the server's own tables for that lock. */
struct lock_rules lock_rules_read(const struct mysql_server *server,
				  const struct ticket_layout *layout, uint64_t lock);

/* `state` is that of a session that waits for the lock. No name is given that may be user data. */
const char *metadata_lock_kind(const char *state);
string_id metadata_lock_name(const struct mysql_server *server, const struct ticket_layout *layout,
			     uint64_t lock, const char *state);
/* Both may return NULL. The phrase says what a holder of a lock on the whole server has done. */
const char *metadata_mode_name(const struct lock_rules *rules, uint32_t mode);
const char *metadata_holder_phrase(const struct lock_rules *rules, uint32_t mode, const char *kind);
