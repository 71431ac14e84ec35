/*
 * What the BPF programs for locks share with user code. Times are monotonic, and process and
 * thread ids are those of our own pid namespace.
 */
#pragma once

#include <linux/types.h>

#define BUDGET_WINDOW_NS 250000000

/* The programs' only global variable, which user code maps into its own memory. */
struct lock_control {
	__u64 start_ns; /* 0 while nothing is to be done */
	__u64 end_ns;
	__u64 shortest_ns; /* --slower-than */
	__u64 budget;	   /* how many records a window of BUDGET_WINDOW_NS may have */
	__u64 has_chosen;  /* whether --lock has chosen some locks */
	__u64 epoch;	   /* user code raises it, and then takes the totals of the last one */

	/* What lasts this long gets a record. It follows the load, to keep within the budget. */
	__u64 threshold_ns;
	__u64 window_start_ns, window_count;
	__u64 lost, lost_stacks;
};

struct lock_thread {
	__u32 pid, tid;
	char name[16];
};

/* Waits and holds that get no record are added up under this key, so totals are always exact. */
struct totals_key {
	__u64 lock; /* 0 once the table is full */
	__u64 path; /* of a hold */
	__u32 pid;
	__u16 epoch;
	__u8 magnitude;	  /* the binary logarithm of the duration */
	__u8 is_too_fast; /* for --slower-than */
};

struct totals {
	__u64 count, total_ns, longest_ns;
	__u64 first_start_ns;
	struct lock_thread first_thread;
};

enum lock_record_type {
	RECORD_WAIT,
	RECORD_RELEASE,
	RECORD_SAME_RELEASE,
	RECORD_PATH,
	RECORD_HOLD
};

/* Every record begins with it. */
struct record_head {
	__u64 type;
	struct lock_thread thread;
};

/* --watch */

/* It comes before the wait that it ends. A stack follows, unless it is the thread's last one. */
struct release_record {
	struct record_head head;
	__u64 time_ns;
	__u64 waiter_tid;
};

/* A stack follows. */
struct wait_record {
	struct record_head head;
	__u64 addr, start_ns, end_ns;
	__u64 unsampled_ns; /* the time of similar waits without records that it represents */
	__u32 op, expected;
	__u16 began_earlier, was_released;
	__u32 is_too_fast; /* its stack only serves to identify the lock */
};

enum wait_choice { CHOICE_OPEN, CHOICE_RECORD, CHOICE_ADD_UP };

/* A thread has this from its first futex call after the start. */
struct futex_state {
	__u64 wait_addr; /* 0 unless it waits */
	__u64 start_ns;
	__u64 unsampled_ns;
	__u64 wake_addr; /* 0 unless it is waking others */
	__u64 wake_regs;
	__u32 pid;
	__u8 choice;
	__u8 began_earlier, was_released, is_too_fast;
	__u8 sent_release; /* in this call */
};

/* --hold */

#define MAX_CHOSEN_RANGES 8
#define MAX_PATH_SLOTS 48
#define MAX_UNLEARNED_COPIES 8
#define PATH_WINDOW_WORDS 32 /* a read of this many costs little more than a read of one */

/* The calls on an rwlock come last. A timed call counts as a try. */
enum lock_call {
	CALL_MUTEX_LOCK,
	CALL_MUTEX_UNLOCK,
	CALL_CONDITION_WAIT,
	CALL_READ_LOCK,
	CALL_READ_TRY,
	CALL_WRITE_LOCK,
	CALL_RWLOCK_UNLOCK
};

/* A probe's cookie. */
union lock_probe {
	__u64 cookie;
	struct {
		__u8 call;
		__u8 is_musl, is_stepped;
		__u32 depth; /* from sp to the frame's address */
	};
};

/* The words of a mutex and of an rwlock, in 64-bit glibc and in musl. */
enum {
	GLIBC_MUTEX_COUNT_WORD = 1,
	GLIBC_MUTEX_OWNER_WORD = 2,
	GLIBC_RWLOCK_WRITER_WORD = 6,
	MUSL_MUTEX_OWNER_WORD = 1,
	MUSL_MUTEX_COUNT_WORD = 5,
	/* In the first word of glibc's rwlock */
	GLIBC_WRITE_PHASE = 1,
	GLIBC_WRITE_LOCKED = 2,
	GLIBC_ONE_READER = 8,
	/* And of musl's */
	MUSL_WRITE_LOCKED = 0x40000000,
};

/* --lock, by process. An unused range is empty. */
struct chosen_locks {
	struct {
		__u64 start, len;
	} ranges[MAX_CHOSEN_RANGES];
};

struct hold_key {
	__u64 lock, tid;
};

/* A lock that a thread has asked for. Its unlock, or the lock's memory, shows that it got it. */
struct hold {
	__u64 start_ns, path;
	__u32 pid, own_tid; /* the second as the thread itself knows it */
	__u32 nested_reads;
	__u8 call, is_musl;
};

static inline int owner_word_of(const struct hold *hold)
{
	if (hold->call == CALL_WRITE_LOCK)
		return GLIBC_RWLOCK_WRITER_WORD;
	return hold->is_musl ? MUSL_MUTEX_OWNER_WORD : GLIBC_MUTEX_OWNER_WORD;
}

/* Where a call path has its return addresses, as user code found them in a copy of the stack. */
struct path_node {
	__u32 is_learned, copies;
	__u32 end; /* of the slots in use, which begin where the parent's first differed */
	struct path_slot {
		__u32 offset; /* from sp */
		__u32 low_half;
		__u16 window_len; /* bytes to read from here; 0 if an earlier read has it */
		__u16 index;	  /* in that read, in words */
	} slots[MAX_PATH_SLOTS];
};

/* A stack follows. */
struct path_record {
	struct record_head head;
	__u64 path;
	__u64 node; /* whose slots user code must fill in, or 0 */
	__u32 first_slot, checked_offset;
	__u64 call;
};

struct hold_record {
	struct record_head head;
	__u64 lock, path, start_ns, end_ns;
};
