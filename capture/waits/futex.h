/*
 * What a thread that sleeps in futex() waits for, and who owns that. The operation and the value
 * do not tell a mutex from a condition variable, so the calling frames decide. The layouts are
 * those of 64-bit glibc since 2.17, and of musl.
 */
#pragma once

#include "samples/event.h"
#include "unwind/space.h"

struct futex_call {
	uint64_t addr;
	uint32_t op, expected;
	bool has_timeout;
};

struct futex_call futex_call_of(const uint64_t args[SYSCALL_ARG_COUNT]);

/* The C library's function that a stack is in, as far as its names show. */
enum futex_caller {
	CALLER_UNKNOWN,
	CALLER_MUTEX,
	CALLER_RWLOCK,
	CALLER_JOIN,
	CALLER_CONDITION,
	CALLER_SEMAPHORE,
	CALLER_LIBC_LOCK, /* of malloc or stdio, say: a bare integer */
};

enum futex_caller futex_caller_of(const struct profile *p, stack_id id);

struct lock {
	const char *kind; /* one of the LOCK_KIND_ names; NULL if the call is no wait */
	uint64_t addr;	  /* of the whole object */
	pid_t owner;	  /* in the process's own pid namespace; 0 if none is recorded */
};

/*
 * Reads the process's memory only where an owner may be recorded. The owner of a join is a guess
 * that the caller must confirm: `addr` is then in that thread's descriptor, on top of its stack.
 */
struct lock futex_lock_of(struct space *space, const struct futex_call *call,
			  enum futex_caller caller);
