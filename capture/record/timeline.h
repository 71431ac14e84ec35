/*
 * Divides one thread's life into periods, and gives each a state and a stack. Context switches say
 * exactly how the time was spent, so they decide the weights; stacks come from whatever was seen.
 * It reads nothing itself, and its result does not depend on when it is fed.
 */
#pragma once

#include "capture/record/sleep_classes.h"
#include "samples/sample.h"
#include "unwind/unwinder.h"

/* What a database thread works on. It is zeroed without --queries. */
struct statement_state {
	string_id query, wait_event;
	bool is_in_transaction;
	uint64_t connection_id;
};

/* The statement that a thread was last seen in while it ran or waited for a CPU. */
struct running_statement {
	bool is_known;
	struct statement_state state;
	int64_t read_ns;
	uint64_t fingerprint; /* 0 if the thread has no session */
	/* The thread may leave this state, run a statement, and show the same fingerprint again. */
	bool may_recur;
	uint32_t repeats;     /* how many readings before this one had the same fingerprint */
	int64_t unchanged_ns; /* since the first of those */
};

/* A thread's stack and state at one moment. A zeroed one means that none is known. */
struct stack_state {
	const char *unread; /* why there is no stack, or NULL; a literal */
	raw_stack_id stack;
	stack_id kernel_stack_plus_one;
	string_id syscall;
	uint8_t state;			  /* enum thread_state */
	uint8_t method;			  /* enum capture_method */
	bool is_earlier;		  /* it stands in for a stack that was not seen */
	struct statement_state statement; /* of the same moment as the stack */
};

/* The same state under a statement that the stack may not belong to, and so without the stack. */
struct stack_state stack_state_untied(const struct stack_state *seen,
				      const struct statement_state *statement);

/* Consecutive periods with the same stack and state. */
struct interval {
	int64_t start_ns;
	uint64_t periods;
	uint32_t cpu_plus_one;
	struct stack_state seen;
};

enum sched_state {
	SCHED_STATE_UNKNOWN,
	SCHED_STATE_ON_CPU,
	SCHED_STATE_PREEMPTED,
	SCHED_STATE_ASLEEP
};

struct change {
	int64_t time_ns;
	uint32_t cpu;
	uint8_t sched_state; /* from then on */
	bool is_sample;	     /* of the oldest of timeline.samples */
	/* Not 0 if the sleep that begins is the sum of several brief ones of this class. */
	uint8_t sleep_rank_plus_one;
};

/* Shared by all threads. */
struct sampling_rate {
	int64_t period_ns;
	uint32_t slowdown; /* a sample is taken every so many periods */
	bool kernel_is_unsampled;
	/* A tick samples whichever thread it meets, so a sample is as likely to be early as late.
	 */
	bool has_shared_clocks;
	uint8_t method; /* enum capture_method */
};

struct timeline {
	const struct sampling_rate *rate;
	VEC(struct interval) intervals; /* the result; the caller takes and clears it */

	VEC(struct change) changes; /* that have not been replayed */
	VEC(struct stack_state) samples;
	enum sched_state sched_state;
	bool found_running;	     /* while its sched_state was unknown */
	uint8_t sleep_rank_plus_one; /* of the last change */
	int64_t start_ns;
	int64_t since_ns; /* the last change */
	uint32_t cpu_plus_one;

	int64_t spent_ns;      /* time up to here is accounted for */
	int64_t covered_ns;    /* intervals reach up to here */
	int64_t period_end_ns; /* of the period that spent_ns is in */
	int64_t off_cpu_ns;    /* in that period */
	struct stack_state off_cpu_pick;
	int64_t unpaid_cpu_ns;	/* time on a CPU less the periods given to it */
	int64_t unsampled_ns;	/* time on the present CPU since its last sample */
	int64_t unpaid_wake_ns; /* time between waking and running that no sleep has taken yet */

	struct stack_state sleep; /* of the present one */
	int64_t sleep_seen_ns;
	struct stack_state last_running, last_sleeps[SLEEP_CLASSES];
	struct running_statement running_statement; /* set by the caller, for preemptions */
	uint64_t random;
};

void timeline_init(struct timeline *t, const struct sampling_rate *rate, int64_t start_ns,
		   enum sched_state sched_state, uint64_t seed);
void timeline_deinit(struct timeline *t);
/* Moves the start of one that has not been fed. Earlier changes then take no time. */
void timeline_start_at(struct timeline *t, int64_t start_ns);

/* These only queue. Times must not go back. */
static inline void timeline_add_change(struct timeline *t, const struct change *change)
{
	VEC_PUSH(&t->changes, *change);
}

static inline void timeline_add_switch(struct timeline *t, int64_t time_ns, uint32_t cpu,
				       enum sched_state sched_state)
{
	VEC_PUSH(&t->changes, { time_ns, cpu, sched_state });
}

/* One that is marked as earlier gets no period of its own: it only stands in. */
void timeline_add_sample(struct timeline *t, int64_t time_ns, uint32_t cpu,
			 const struct stack_state *seen);
/*
 * Accounts for what is queued. `run_delay_ns` is how long the thread has waited for a CPU since the
 * last replay, as the scheduler counts: no record tells when a sleeper was woken.
 */
void timeline_replay(struct timeline *t, int64_t run_delay_ns);
/* Switches may have been missed since the last replay. */
void timeline_lose_track(struct timeline *t, int64_t time_ns);

/* These three also consider the changes that have not been replayed. */
enum sched_state timeline_last_state(const struct timeline *t);
int64_t timeline_last_change_ns(const struct timeline *t);
/* Whether it may be in a sleep whose stack is not known. */
bool timeline_wants_sleep_stack(const struct timeline *t);
/* It was read asleep, after the last replay and before `time_ns`. */
void timeline_saw_sleep(struct timeline *t, int64_t time_ns, const struct stack_state *seen);
/* It could not be read because it runs or waits for a CPU. */
void timeline_saw_running(struct timeline *t);

/* Calls `visit` once for each stack_state that it holds, zeroed ones too. */
void timeline_visit_stacks(struct timeline *t,
			   void (*visit)(void *context, struct stack_state *seen), void *context);

/* Makes intervals up to about `time_ns`. All changes up to then must have been replayed. */
void timeline_advance(struct timeline *t, int64_t time_ns);
/* The same, for the last time. A part of a period counts by chance, in proportion. */
void timeline_finish(struct timeline *t, int64_t time_ns);

/*
 * For a sampler that sees no switches. All periods up to about `time_ns` get this stack and state.
 * A running thread is taken to have been on a CPU for `cpu_share` of the time.
 */
void timeline_assume(struct timeline *t, int64_t time_ns, const struct stack_state *seen,
		     double cpu_share);
