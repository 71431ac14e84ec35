/* Which live processes a command works on. */
#pragma once

#include "capture/process/find.h"
#include "cmd/options.h"

struct target_settings {
	uint32_t pid;	      /* the first process of -p */
	const char *pid_list; /* the whole of -p, if that names several; else NULL */
	const char *cgroup;
	const char *name;
	bool all;
	bool takes_backends;	/* of a postmaster, even without --all */
	bool picks_highest_pid; /* among several, as pt-pmp does */
};

extern const struct option_group target_option_group;

bool target_is_given(const struct target_settings *settings);
/* Whether the target is a family of processes: by --all, --cgroup, or as PostgreSQL is by default.
 */
bool target_is_family(const struct target_settings *settings);
/* Refuses a target beside files. */
int check_one_source(const struct target_settings *settings, const struct arguments *files,
		     struct error *err);
/* Fills `pids` with the processes that match now, and says nothing. Returns the name looked for. */
const char *target_find(const struct target_settings *settings, struct pids *pids);
/* Fills `pids`, or says why not. Returns the exit status so far. */
int target_resolve(const struct target_settings *settings, struct pids *pids);
/* Says why not: in an emergency, stacks without the kernel's part are better than none. */
bool can_read_kernel_frames(void);
