/* The processes that the service follows: by id until they exit, or by name across restarts. */
#pragma once

#include "cmd/watch.h"

/* Set the first field, which is borrowed, and zero the rest. */
struct followed_target {
	const struct target_settings *settings;
	bool is_found;
	pid_t first_pid;
	struct watch watch; /* while it is found */
	size_t last_count;  /* plus one: of the processes that the last search found */
};

/* Whether it is found now. Says why not, unless the reason is that of the last search. */
bool followed_target_search(struct followed_target *followed);
bool followed_target_has_exited(struct followed_target *followed);
/* Those of this moment: with --all, processes come and go. */
void followed_target_list(const struct followed_target *followed, struct pids *pids);
void followed_target_lose(struct followed_target *followed);
