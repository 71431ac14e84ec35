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
#define GLIBC_RWLOCK_READER_WAITS 4
#define GLIBC_RECURSIVE_LOCK_OWNER 8
/* A thread's descriptor has this number, its robust list's futex_offset, so far after the id. */
#define GLIBC_THREAD_MARK ((uint32_t)-32)
#define GLIBC_THREAD_MARK_AFTER_ID 24
#define GLIBC_THREAD_LOCK_AFTER_MARK 0x500 /* at most */
#define MUSL_RWLOCK_WAITERS 0x80000000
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
		/* In a stripped glibc up to 2.33 that has no name. */
		{ "malloc", CALLER_LIBC_LOCK },
		{ "calloc", CALLER_LIBC_LOCK },
		{ "realloc", CALLER_LIBC_LOCK },
		{ "free", CALLER_LIBC_LOCK },
		{ "pthread_mutex_", CALLER_MUTEX },
		{ "mtx_", CALLER_MUTEX },
		{ "pthread_rwlock_", CALLER_RWLOCK },
		{ "pthread_join", CALLER_JOIN },
		{ "pthread_clockjoin", CALLER_JOIN },
		{ "pthread_timedjoin", CALLER_JOIN },
		{ "thrd_join", CALLER_JOIN },
		{ "pthread_cond_", CALLER_CONDITION },
		{ "cnd_", CALLER_CONDITION },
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
		"syscall_cancel", "timedwait", "syscall_cp",	"L_",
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
	bool takes_bare_lock = false;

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
		/* Up to glibc 2.24, an rwlock's fields are guarded by a lock of their own. */
		if (caller == CALLER_RWLOCK && takes_bare_lock)
			return CALLER_LIBC_LOCK;
		takes_bare_lock |= slice_starts_with(name, "lll_lock_wait");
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

/*
 * musl always waits on an rwlock's first word. Since 2.25, so does a glibc reader that gives way to
 * a writer. Older releases wait on counters, which can have any value, at the same offsets as the
 * futexes of newer ones; only with a timeout can such a wait be mistaken, and it then has no owner.
 */
static bool waits_on_first_word(const struct futex_call *call)
{
	if (call->addr % 8)
		return false;
	if ((call->op & FUTEX_CMD_MASK) == FUTEX_WAIT)
		return call->expected & MUSL_RWLOCK_WAITERS;
	return call->expected & GLIBC_RWLOCK_READER_WAITS;
}

static struct lock rwlock_of(struct space *space, const struct futex_call *call)
{
	if (waits_on_first_word(call))
		return (struct lock){ LOCK_KIND_RWLOCK, call->addr };

	uint64_t addr = call->addr -
			(call->addr % 8 ? GLIBC_RWLOCK_WRITERS_FUTEX : GLIBC_RWLOCK_PHASE_FUTEX);

	return (struct lock){ LOCK_KIND_RWLOCK, addr,
			      tid_in(word_at(space, addr + GLIBC_RWLOCK_WRITER)) };
}

/*
 * glibc waits for the kernel to clear the thread's id, on a futex that is never private. Up to 2.32
 * it is a plain wait, as in much other code. The newest releases wait on a state instead.
 */
static bool may_wait_on_thread_id(const struct futex_call *call, enum futex_caller caller)
{
	return (call->op == (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME) ||
		(call->op == FUTEX_WAIT && caller == CALLER_JOIN)) &&
	       tid_in(call->expected);
}

static bool is_in_thread_descriptor(struct space *space, uint64_t addr)
{
	for (uint64_t distance = 8; distance <= GLIBC_THREAD_LOCK_AFTER_MARK; distance += 8)
		if (word_at(space, addr - distance) == GLIBC_THREAD_MARK)
			return true;
	return false;
}

/*
 * The lock of a stream, like glibc's other recursive ones, points to its owner's descriptor. The
 * lock inside a descriptor is followed by such a pointer too, but that is the joining thread's.
 */
static pid_t libc_lock_owner(struct space *space, uint64_t addr)
{
	static const uint64_t id_offsets[] = { 0x2d0 /* x86-64 */, 0xd0 /* aarch64 */ };
	uint64_t thread = 0;

	if (addr % 8 == 0)
		space->read(space, addr + GLIBC_RECURSIVE_LOCK_OWNER, &thread, sizeof(thread));
	for (size_t i = 0; thread && thread % 16 == 0 && i < ARRAY_LEN(id_offsets); i++) {
		uint64_t id = thread + id_offsets[i];

		if (word_at(space, id + GLIBC_THREAD_MARK_AFTER_ID) == GLIBC_THREAD_MARK)
			return is_in_thread_descriptor(space, addr) ? 0
								    : tid_in(word_at(space, id));
	}
	return 0;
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
		return (struct lock){ LOCK_KIND_LIBC, call->addr,
				      libc_lock_owner(space, call->addr) };
	default:
		if (may_wait_on_thread_id(call, caller))
			return (struct lock){ LOCK_KIND_JOIN, call->addr, (pid_t)call->expected };
		return (struct lock){ caller == CALLER_JOIN ? LOCK_KIND_JOIN : LOCK_KIND_FUTEX,
				      call->addr };
	}
}
