/*
 * The one way to start another process: a copy of this one that runs a function, or a program.
 *
 * A zeroed plan is the safest. Such a helper dies with the thread that started it, holds none of
 * our descriptors, runs none of our signal handlers, and leaves it to us to react to Ctrl-C. All
 * that happens in the new process before `run` is async-signal-safe. A helper that parses other
 * people's files also calls confine_process(), once it has opened them.
 */
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include "base/error.h"

#define HELPER_NO_TIME_LIMIT INT64_MAX

enum helper_signals {
	/* It ignores SIGINT, SIGTERM, SIGHUP and SIGXFSZ, and the others have their default action.
	 */
	HELPER_SIGNALS_SHIELDED,
	HELPER_SIGNALS_DEFAULT,
	/* They have their default action, but all are blocked. */
	HELPER_SIGNALS_BLOCKED,
	/* For a user's command: what we block or ignore stays so, except for SIGXFSZ. */
	HELPER_SIGNALS_INHERITED,
};

struct helper_plan {
	/* Its name in ps, so that a search for stackpmp finds one process. May be NULL. */
	const char *name;
	/* Returns the exit status. `socket` is -1 if there is none. May be NULL if there is `argv`.
	 */
	int (*run)(void *context, int socket);
	void *context;
	/* A program to execute once `run` has returned 0. It is looked for in PATH. */
	char *const *argv;
	char *const *environment; /* NULL for ours */

	/* SOCK_STREAM or SOCK_SEQPACKET for a socket between us. A program always has one. */
	int socket_type;
	/* NULL, or two descriptors that become its stdout and stderr. Otherwise it has neither. */
	const int *output_fds;
	/* Descriptors above 2 that stay open, under their numbers. */
	const int *kept_fds;
	size_t kept_count;
	/* Instead of the last three: nothing is closed or replaced. */
	bool keeps_all_fds;

	enum helper_signals signals;
	int death_signal; /* what it is sent when we die; 0 means SIGKILL */
	bool outlives_us; /* it is sent nothing */
	bool has_own_session;
};

/* A zeroed one has no process, and every function accepts that. */
struct helper {
	pid_t pid;
	int socket; /* our end, or -1 */
	bool has_ended;
	int status;			   /* once it has ended: as waitpid() gives it */
	int64_t used_cpu_ns, last_busy_ns; /* as helper_is_stuck() has seen them */
};

/* For a plan with `argv` and no `run`, this includes helper_await_exec(). */
int helper_start(struct helper *h, const struct helper_plan *plan, struct error *err);
/* Returns once the program runs. If it cannot, the helper is ended, and exec's errno returned. */
int helper_await_exec(struct helper *h, const char *program, struct error *err);
/* Returns whether it has ended, after waiting for that for at most `limit_ns`, which may be 0. */
bool helper_wait(struct helper *h, int64_t limit_ns);
/* Does nothing once it has ended, when its pid may be another process's. */
void helper_signal(struct helper *h, int number);
/* Whether calls of this have seen it asleep, using no CPU time, for the last `stuck_ns`. */
bool helper_is_stuck(struct helper *h, int64_t stuck_ns);
/* Like helper_wait(), but gives up as soon as it is stuck. */
bool helper_wait_unless_stuck(struct helper *h, int64_t limit_ns, int64_t stuck_ns);
/*
 * Kills it if it still runs, waits for it, and zeroes `h`. One that a hanging disk keeps from
 * dying is left behind after a moment.
 */
void helper_end(struct helper *h);
