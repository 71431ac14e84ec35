#include "capture/waits/futex.h"

#include <linux/futex.h>

#define LOCK_PI2 13 /* FUTEX_LOCK_PI2, since Linux 5.14 */

#define GLIBC_MUTEX_OWNER 8
#define GLIBC_MUTEX_KIND 16
#define GLIBC_MUTEX_ROBUST 16
#define GLIBC_MUTEX_PRIORITY_CEILING 64
#define GLIBC_MUTEX_CONTENDED 2
#define GLIBC_RWLOCK_PHASE_FUTEX 8
#define GLIBC_RWLOCK_WRITERS_FUTEX 12
#define GLIBC_RWLOCK_WRITER 24
#define MUSL_MUTEX_FUTEX 4
#define MUSL_MUTEX_TYPE_MASK 15

struct futex_call futex_call_of(const uint64_t args[SYSCALL_ARG_COUNT])
{
	return (struct futex_call){ args[0], (uint32_t)args[1], (uint32_t)args[2], args[3] != 0 };
}

/* Without the prefixes and underscores by which a library names a function's other selves. */
static struct slice plain_name(struct slice name)
{
	slice_take(&name, "__GI_");
	while (slice_take(&name, "_"))
		;
	return name;
}

static enum futex_caller caller_named(struct slice name)
{
	static const struct {
		const char *prefix;
		enum futex_caller caller;
	} callers[] = {
		{ "lll_lock_wait_private", CALLER_LIBC_LOCK },
		{ "pthread_mutex_", CALLER_MUTEX },
		{ "pthread_rwlock_", CALLER_RWLOCK },
		{ "pthread_join", CALLER_JOIN },
		{ "pthread_clockjoin", CALLER_JOIN },
		{ "pthread_timedjoin", CALLER_JOIN },
		{ "pthread_cond_", CALLER_CONDITION },
		{ "new_sem_wait", CALLER_SEMAPHORE },
		{ "sem_", CALLER_SEMAPHORE },
	};

	for (size_t i = 0; i < ARRAY_LEN(callers); i++)
		if (slice_starts_with(name, callers[i].prefix))
			return callers[i].caller;
	return CALLER_UNKNOWN;
}

static bool is_wait_helper(struct slice name)
{
	static const char *const prefixes[] = {
		"futex_",	  "lll_",      "do_futex_wait", "internal_syscall_cancel",
		"syscall_cancel", "timedwait", "syscall_cp",
	};

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
		if (slice_starts_with(name, prefixes[i]))
			return true;
	return !name.len;
}

enum futex_caller futex_caller_of(const struct profile *p, stack_id id)
{
	struct stack stack = profile_stack(p, id);
	module_id library = 0;

	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(p, stack.frames[i]);
		struct slice name = plain_name(profile_string(p, frame->name));
		enum futex_caller caller = caller_named(name);

		if (frame->flags & FRAME_KERNEL)
			continue;
		/* Another module's pthread_mutex_lock would have a layout of its own. */
		if (library && frame->module != library)
			break;
		library = frame->module;
		if (caller || !is_wait_helper(name))
			return caller;
	}
	return CALLER_UNKNOWN;
}

static uint32_t word_at(struct space *space, uint64_t addr)
{
	uint32_t word;

	return space->read(space, addr, &word, sizeof(word)) == sizeof(word) ? word : 0;
}

static pid_t tid_in(uint32_t word)
{
	return word & ~(uint32_t)FUTEX_TID_MASK ? 0 : (pid_t)word;
}

static struct lock owned_by_word(struct space *space, const char *kind, uint64_t lock_addr,
				 uint64_t word_addr)
{
	return (struct lock){ kind, lock_addr,
			      (pid_t)(word_at(space, word_addr) & FUTEX_TID_MASK) };
}

/* It is reached by a tail call, so without libc's symbols only its content identifies it. */
static bool is_glibc_robust_mutex(struct space *space, const struct futex_call *call)
{
	uint32_t owner = call->expected & FUTEX_TID_MASK;

	return call->addr % 8 == 0 && (call->expected & FUTEX_WAITERS) && owner &&
	       !(call->op & FUTEX_PRIVATE_FLAG) &&
	       (word_at(space, call->addr + GLIBC_MUTEX_KIND) & GLIBC_MUTEX_ROBUST) &&
	       word_at(space, call->addr + GLIBC_MUTEX_OWNER) ==
		       (word_at(space, call->addr) & FUTEX_TID_MASK);
}

static struct lock mutex_of(struct space *space, const struct futex_call *call)
{
	uint64_t addr = call->addr;

	/* musl always sets this bit. A misplaced mutex of glibc, in a packed struct, never has it.
	 */
	if (call->expected & FUTEX_WAITERS) {
		if (addr % 8 != MUSL_MUTEX_FUTEX)
			return (struct lock){ LOCK_KIND_FUTEX, addr };
		uint64_t start = addr - MUSL_MUTEX_FUTEX;

		/* A plain one holds EBUSY in place of its owner. */
		return word_at(space, start) & MUSL_MUTEX_TYPE_MASK
			       ? owned_by_word(space, LOCK_KIND_MUTEX, start, addr)
			       : (struct lock){ LOCK_KIND_MUTEX, start };
	}
	if (call->expected == GLIBC_MUTEX_CONTENDED ||
	    (word_at(space, addr + GLIBC_MUTEX_KIND) & GLIBC_MUTEX_PRIORITY_CEILING))
		return (struct lock){ LOCK_KIND_MUTEX, addr,
				      tid_in(word_at(space, addr + GLIBC_MUTEX_OWNER)) };
	return (struct lock){ LOCK_KIND_FUTEX, addr };
}

static struct lock rwlock_of(struct space *space, const struct futex_call *call)
{
	/* musl waits on the first word, and so does a glibc reader that gives way to a writer. */
	if (call->expected != 2 && call->expected != 3)
		return (struct lock){ LOCK_KIND_RWLOCK, call->addr };

	uint64_t addr = call->addr -
			(call->addr % 8 ? GLIBC_RWLOCK_WRITERS_FUTEX : GLIBC_RWLOCK_PHASE_FUTEX);

	return (struct lock){ LOCK_KIND_RWLOCK, addr,
			      tid_in(word_at(space, addr + GLIBC_RWLOCK_WRITER)) };
}

/* glibc waits for the kernel to clear the thread's id. Newer releases wait on a state instead. */
static bool may_wait_on_thread_id(const struct futex_call *call)
{
	return call->op == (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME) && tid_in(call->expected);
}

struct lock futex_lock_of(struct space *space, const struct futex_call *call,
			  enum futex_caller caller)
{
	uint32_t command = call->op & FUTEX_CMD_MASK;

	if (command == FUTEX_LOCK_PI || command == LOCK_PI2)
		return owned_by_word(space, LOCK_KIND_PI_MUTEX, call->addr & ~UINT64_C(7),
				     call->addr);
	if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
		return (struct lock){ 0 };
	if ((caller == CALLER_MUTEX || caller == CALLER_UNKNOWN) &&
	    is_glibc_robust_mutex(space, call))
		return owned_by_word(space, LOCK_KIND_ROBUST_MUTEX, call->addr, call->addr);
	switch (caller) {
	case CALLER_MUTEX:
		return mutex_of(space, call);
	case CALLER_RWLOCK:
		return rwlock_of(space, call);
	case CALLER_CONDITION:
		/* A plain wait there is the taking back of the mutex, in a function without a name.
		 */
		return (struct lock){ command == FUTEX_WAIT &&
						      call->expected == GLIBC_MUTEX_CONTENDED &&
						      call->addr % 8 == 0
					      ? LOCK_KIND_FUTEX
					      : LOCK_KIND_CONDITION,
				      call->addr };
	case CALLER_SEMAPHORE:
		return (struct lock){ LOCK_KIND_SEMAPHORE, call->addr };
	case CALLER_LIBC_LOCK:
		return (struct lock){ LOCK_KIND_LIBC, call->addr };
	default:
		if (may_wait_on_thread_id(call))
			return (struct lock){ LOCK_KIND_JOIN, call->addr, (pid_t)call->expected };
		return (struct lock){ caller == CALLER_JOIN ? LOCK_KIND_JOIN : LOCK_KIND_FUTEX,
				      call->addr };
	}
}
