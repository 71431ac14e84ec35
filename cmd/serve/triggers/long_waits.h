/*
 * For how long each active thread has been asleep in one place, as far as samples show. A server
 * wakes its waiters now and then, so a moment on a CPU does not end a wait. Many brief waits in one
 * place can therefore look like a long one.
 */
#pragma once

#include "base/map.h"
#include "cmd/serve/window.h"
#include "summarize/activity.h"

struct long_wait {
	pid_t pid, tid;
	enum activity activity;
	uint64_t place; /* a hash of the stack and the connection */
	struct time_interval times;
};

/* A zeroed one is empty. It holds no ids of a profile. */
struct long_waits {
	VEC(struct long_wait) list;
	struct map index_plus_one_by_tid;
};

void long_waits_deinit(struct long_waits *waits);
/* Give it each thread's samples in order, but for those whose stack is a guess. */
void long_waits_add(struct long_waits *waits, const struct profile *profile,
		    const struct sample *sample, enum activity activity);
/* Drops those that had ended by `complete_ns`, up to which all samples are in. */
void long_waits_advance(struct long_waits *waits, int64_t complete_ns);
int64_t long_waits_longest_ns(const struct long_waits *waits, enum activity activity);

static inline int64_t long_wait_ns(const struct long_wait *wait)
{
	return wait->times.to_ns - wait->times.from_ns;
}
