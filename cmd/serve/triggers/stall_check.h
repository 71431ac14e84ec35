/*
 * --trigger stalled:TIME. Samples only show that a thread has slept in one place for that long: a
 * stripped server's stack does not say for what, and the sleep may be many brief waits. When there
 * is a new such suspect, a forked process reads the waits, as `stackpmp why` would, for a proof.
 */
#pragma once

#include "cmd/serve/chains.h"
#include "cmd/serve/triggers/long_waits.h"

#define MAX_STALL_CAUSES 32

/* A hash of the end of each chain of waits. A zeroed one is empty. */
struct stall_causes {
	uint64_t hashes[MAX_STALL_CAUSES];
	size_t count;
};

/* Returns whether it was new. When there is no room left, nothing is. */
bool stall_causes_add(struct stall_causes *causes, uint64_t hash);

/* The lock waits that have lasted long enough. A zeroed one says that there are none. */
struct proved_stall {
	uint32_t threads;
	pid_t tid; /* of the longest */
	int64_t waited_ns;
	struct stall_causes causes;
	bool has_briefer_wait; /* a suspect waits for a lock, but has not yet for that long */
};

/* Set the first two fields, and zero the rest. It borrows the source. */
struct stall_check {
	const struct chain_source *source;
	int64_t limit_ns;

	struct proved_stall stall;
	struct map start_by_suspect; /* by tid: where its wait begins */
	bool needs_reading;
	int64_t next_read_ns; /* monotonic */
	struct forked_work work;
};

/* Both may change `stall`. The second returns whether a reading has come. */
void stall_check_update(struct stall_check *check, const struct long_waits *waits);
bool stall_check_poll(struct stall_check *check);
/* Forgets the suspects, and ends a reading that is under way. */
void stall_check_reset(struct stall_check *check);
