/* Who holds the flock() or fcntl() lock that a thread waits for. */
#pragma once

#include "capture/waits/wait_search.h"

/* Sets the wait's mode, and adds its blockers. */
void find_lock_holders(struct wait_search *search, struct process_index *index);

enum file_lock_owner { OWNED_BY_PROCESS, OWNED_BY_OPEN_FILE, OWNED_AS_FLOCK };

struct file_lock {
	enum file_lock_owner owner;
	bool is_exclusive;
	uint64_t first, last; /* bytes */
};

/* Reads a line of fdinfo such as "lock: 1: POSIX  ADVISORY  WRITE 7 08:01:52 0 EOF". */
bool file_lock_parse(struct slice line, struct file_lock *lock);
