/* Reads recorded threads through /proc, as a snapshot does. */
#pragma once

#include "capture/record/roster.h"

/*
 * Fills `out`, whose state is running if the thread runs or waits for a CPU. False if the thread
 * has exited, or its process has just called exec.
 */
bool look_at(struct roster *roster, struct member *member, enum stop_policy policy,
	     bool kernel_frames, struct sighting *out);

/*
 * Makes the roster's threads of this process those of `tids`, as of `time_ns`. Those that are
 * missing are passed to `remove`.
 */
void look_over_threads(struct roster *roster, struct program *program, const struct pids *tids,
		       int64_t time_ns,
		       void (*remove)(struct roster *roster, struct member *member,
				      int64_t time_ns));
/* Adds the processes that descend from the roster's and are not in it. It reads all of /proc. */
void look_for_children(struct roster *roster);
