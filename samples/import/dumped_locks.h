/* The locks that a thread dump says its threads hold and wait for, as jstack's does. */
#pragma once

#include "base/map.h"
#include "samples/import/format.h"
#include "samples/wait.h"

struct dumped_wait {
	int32_t tid;
	uint64_t lock;
	string_id type;
	bool is_monitor; /* and so has no timeout */
};

/* A zeroed one is empty. */
struct dumped_locks {
	VEC(struct dumped_wait) waits;
	struct map holder_by_lock;
	/* The lock that the latest thread waits for, or has given up for a while. */
	int32_t unheld_tid;
	uint64_t unheld_lock;
	bool saw_any;
};

void dumped_locks_deinit(struct dumped_locks *locks);

void dumped_locks_add_wait(struct dumped_locks *locks, const struct dumped_wait *wait);
void dumped_locks_add_hold(struct dumped_locks *locks, int32_t tid, uint64_t lock);
/* For a lock that the dump will go on to list as held by that thread, although it is not. */
void dumped_locks_deny_hold(struct dumped_locks *locks, int32_t tid, uint64_t lock);
/* Ends the dump: passes on the reader's samples and then the waits, and empties `locks`. */
void dumped_locks_emit(struct dumped_locks *locks, struct reader *r);
