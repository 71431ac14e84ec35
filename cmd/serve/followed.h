/* The processes that the service follows: by id until they exit, or by name across restarts. */
#pragma once

#include "cmd/watch.h"

/* Set the first field, which is borrowed, and zero the rest. */
struct followed {
	const struct target_settings *settings;
	bool is_found;
	struct watch watch; /* while it is found */
	size_t last_count;  /* plus one: of the processes that the last search found */
};

/* Whether it is found now. Says why not, unless the reason is that of the last search. */
bool followed_search(struct followed *followed);
bool followed_has_exited(struct followed *followed);
/* Those of this moment: with --all, processes come and go. */
void followed_list(const struct followed *followed, struct pids *pids);
pid_t followed_first_pid(const struct followed *followed);
void followed_lose(struct followed *followed);
