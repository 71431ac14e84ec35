/* All that one PostgreSQL cluster says of who waits for whom, as the facts of samples/wait.h. */
#pragma once

#include "capture/database/postgresql/names.h"
#include "capture/database/postgresql/private_waits.h"
#include "capture/database/postgresql/sessions.h"

/* Open `cluster`, give its backends their memory, set `sessions`, and zero the rest. */
struct cluster_facts {
	struct cluster cluster;
	struct session_reader sessions;
	bool is_core;

	struct lock_waits lock_waits;
	struct private_blocks private_blocks;
	bool knows_lwlock_holders;
	VEC(uint32_t) first_wait_events; /* by the number of the PGPROC */
};

void cluster_facts_deinit(struct cluster_facts *facts);
/* Reads the waits and their blockers twice, and keeps what stayed the same. */
void cluster_facts_read(struct cluster_facts *facts);
/* `samples_by_pid` leads from a host's pid to the address of that process's struct sample. */
void cluster_facts_emit(struct cluster_facts *facts, const struct map *samples_by_pid,
			const struct fact_sink *to);
