/* Who waits for whom in PostgreSQL's table of locks: what pg_blocking_pids() knows. */
#pragma once

#include "capture/database/postgresql/cluster.h"

/* These are the server's own numbers, which its extensions and its log of changes depend on. */
#define LOCK_MODE_COUNT 9

struct lock_tag {
	uint32_t fields[3];
	uint16_t short_field;
	uint8_t type, method;
};

struct lock_blocker {
	uint64_t proc; /* the address of its PGPROC; of its leader's, for a parallel worker */
	int32_t pid;   /* 0 for a prepared transaction */
	uint8_t mode;  /* the strongest that conflicts */
	bool is_queued;
};

struct lock_wait {
	const struct backend *waiter;
	int32_t pid;
	uint64_t lock, leader_proc;
	struct lock_tag tag;
	uint8_t mode;
	int64_t statement_start, wait_start; /* the second is 0 where it is not kept */
	size_t first_blocker, blocker_count;
};

struct lock_waits {
	VEC(struct lock_wait) waits;
	VEC(struct lock_blocker) blockers;
};

/*
 * No latch is taken, so the locks are read twice, with cluster_reread() in between. A wait or a
 * blocker is kept only if both readings have it.
 */
void lock_waits_read(struct cluster *cluster, struct lock_waits *out);
void lock_waits_deinit(struct lock_waits *waits);

/* As in LOCK TABLE, in lower case. */
const char *lock_mode_name(uint8_t mode);
