/* One thread's wait in the kernel, while the processes that can end it are searched for. */
#pragma once

#include "capture/waits/blocked_call.h"
#include "capture/waits/descriptors.h"
#include "samples/wait.h"

struct wait_search {
	struct profile *profile;
	struct observed_process *process;
	size_t thread_index;
	struct blocked_call call;
	struct wait wait; /* without its blockers */
	VEC(struct blocker) blockers;
	struct file_identity file; /* of a named pipe or a locked file; else zeroed */
};

static inline const struct observed_thread *searched_thread(const struct wait_search *search)
{
	return &search->process->threads.items[search->thread_index];
}

static inline struct descriptor searched_descriptor(const struct wait_search *search)
{
	return (struct descriptor){ .pid = searched_thread(search)->tid, .fd = search->call.fd };
}

/* Adds each process once, if they come in the order of process_index_find(). */
static inline void add_blocking_process(struct wait_search *search, pid_t pid,
					struct blocker blocker)
{
	blocker.party = (struct party){ .pid = pid };
	if (!search->blockers.len ||
	    search->blockers.items[search->blockers.len - 1].party.pid != pid)
		VEC_PUSH(&search->blockers, blocker);
}

/* `reason` gives way if the blocker may be among the processes that could not be looked at. */
static inline void explain_no_blocker(struct wait_search *search, const struct process_index *index,
				      const char *reason)
{
	if (!search->blockers.len)
		search->wait.why_unknown = profile_add_text(
			search->profile, index->has_refusals
						 ? "listing some processes' files is not permitted"
						 : reason);
}
