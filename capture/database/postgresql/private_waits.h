/*
 * The waits whose blockers only a process's own memory tells: an LWLock records no owner, but each
 * process lists those that it holds, and a standby's replay lists the transactions in its way.
 */
#pragma once

#include "capture/database/postgresql/cluster.h"

struct private_block {
	const struct backend *waiter, *blocker;
	int32_t waiter_pid, blocker_pid;
	uint64_t lock; /* its address; 0 for a conflict with recovery */
	bool is_held_shared, is_wanted_shared;
};

struct private_blocks {
	VEC(struct private_block) list;
};

/* Appends the holders of the LWLocks that are waited for. False if no such list can be found. */
bool find_lwlock_holders(const struct cluster *cluster, struct private_blocks *out);
/* Appends the transactions whose snapshots the startup process is known to be waiting for. */
void find_recovery_conflicts(const struct cluster *cluster, const struct backend *startup,
			     struct private_blocks *out);
/* Keeps, in the order of their waiters, those that an earlier reading has too. */
void keep_lasting_blocks(struct private_blocks *blocks, struct private_blocks *earlier);
void private_blocks_deinit(struct private_blocks *blocks);
