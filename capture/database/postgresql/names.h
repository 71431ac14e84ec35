/* Names for the numbers in PostgreSQL's shared memory: locked objects and prepared transactions. */
#pragma once

#include "capture/database/postgresql/lock_table.h"

/* Set the first three fields, and zero the rest. */
struct cluster_names {
	const struct cluster *cluster;
	struct profile *profile;
	bool shows_literals;
	uint64_t relation_cache, prepared_table; /* the addresses of variables, once found */
	bool sought_relation_cache, sought_prepared_table;
};

struct lock_name {
	string_id kind, object;
	string_id holder_phrase; /* where "holds a lock on" would not be apt */
};

/* A table's name is taken from the caches of the processes that hold or want the lock. */
struct lock_name name_lock(struct cluster_names *names, const struct lock_waits *waits,
			   const struct lock_wait *wait);
/* Its identifier as a literal of SQL, in quotes, or 0. `proc` is the address of its PGPROC. */
string_id name_prepared_transaction(struct cluster_names *names, uint64_t proc);
