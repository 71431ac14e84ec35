/*
 * The processes that a command watches, which are a target or `-- COMMAND`, and the end of that:
 * when --duration is over, at Ctrl-C, or at their exit. cmd/source.h has the loop that waits on it.
 */
#pragma once

#include <poll.h>

#include "cmd/child.h"
#include "cmd/target.h"

struct watch_settings {
	struct target_settings target;
	int64_t duration_ns; /* 0: no limit */
	bool passes_exit_status;
};

extern const struct option_group duration_option_group;

/* For a command's array of option sets. */
#define WATCH_OPTION_SETS(settings)                                                                \
	{ &target_option_group, &(settings)->target },                                             \
	{                                                                                          \
		&duration_option_group, (settings)                                                 \
	}

#define NO_DEADLINE INT64_MAX

enum watch_end {
	WATCH_GOES_ON,
	WATCH_FINISHED, /* its time is up, or a source has no more to do */
	WATCH_INTERRUPTED,
	WATCH_TARGET_EXITED,
	WATCH_FAILED, /* a source has said why, or the pipeline will */
};

struct watch {
	struct pids pids;     /* the targets, or COMMAND */
	struct child child;   /* its pid is 0 if there is no COMMAND */
	bool outlasts_target; /* its source notices exits by itself */
	enum watch_end end;
	int64_t start_ns, end_ns; /* monotonic; the end is NO_DEADLINE without --duration */

	int64_t duration_ns;
	size_t exited; /* how many of the first targets are known to be gone */
	int exit_fd;   /* of the next one; -1 if the kernel has none to give */
};

/* Finds wrong usage. Words before "--" are the caller's business. */
int watch_check(const struct watch_settings *settings, const struct arguments *arguments,
		struct error *err);
/*
 * Finds the targets, or starts COMMAND and holds it before its exec, and catches interrupts. Says
 * what went wrong, and returns the exit status so far. Close it in any case. `arguments` may be
 * NULL.
 */
int watch_open(struct watch *watch, const struct watch_settings *settings,
	       const struct arguments *arguments);
/* Holds a COMMAND again once its libraries are mapped. Returns the exit status so far. */
int watch_load_command(struct watch *watch);
/* Lets COMMAND run, and starts the clock. */
int watch_start(struct watch *watch, struct error *err);
/*
 * Sleeps until one of `fds` is ready or the monotonic `deadline_ns` has come, at most; it may
 * return earlier. False once the watch is over, and `end` then says why. `fds` has room for one
 * more.
 */
bool watch_wait(struct watch *watch, struct pollfd *fds, size_t fd_count, int64_t deadline_ns);
/* How long it has lasted so far, or lasted in all. */
int64_t watch_elapsed_ns(const struct watch *watch);
/* Ends a COMMAND that still runs. */
void watch_close(struct watch *watch);
