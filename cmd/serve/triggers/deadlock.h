/*
 * Samples can only suggest a deadlock: a thread sleeps on a lock, second after second. When there
 * is a new such suspect, a forked process reads them all, as `stackpmp locks` would, for a proof.
 */
#pragma once

#include "base/map.h"
#include "cmd/serve/forked_work.h"
#include "cmd/serve/triggers/recent_threads.h"

/* Set the first field, which is borrowed, and zero the rest. */
struct deadlock_check {
	const struct unwinder_options *options;
	struct map intervals_by_tid;
	bool has_new_suspect; /* since the last reading */
	int64_t next_read_ns; /* monotonic */
	struct forked_work work;
};

void deadlock_check_update(struct deadlock_check *check, const struct recent_threads *recent);
/* Whether a proof has come. Its waits are then added to `evidence`, as a .pmp file. */
bool deadlock_check_poll(struct deadlock_check *check, struct buf *evidence);
/* Forgets the suspects, and ends a reading that is under way. */
void deadlock_check_reset(struct deadlock_check *check);
