#include "capture/record/timeline.h"

#include "base/clock.h"

/* The scheduler's count is read a little after the switches that it is compared with. */
#define MAX_UNPAID_WAKE_NS (100 * NS_PER_MS)
/* The end of a sleep may yet turn out to be a wait for a CPU. */
#define SLEEP_HOLDBACK_NS (250 * NS_PER_MS)
#define BRIEF_LIFE_TICKS 16

static const char not_sampled[] = "not sampled";

void timeline_init(struct timeline *t, const struct sampling_rate *rate, int64_t start_ns,
		   enum sched_state sched_state, uint64_t seed)
{
	*t = (struct timeline){ .rate = rate,
				.sched_state = sched_state,
				.random = hash_bytes(&seed, sizeof(seed)) };
	timeline_start_at(t, start_ns);
}

void timeline_start_at(struct timeline *t, int64_t start_ns)
{
	t->start_ns = t->since_ns = t->spent_ns = t->covered_ns = start_ns;
	t->period_end_ns = start_ns + t->rate->period_ns;
}

void timeline_deinit(struct timeline *t)
{
	VEC_FREE(&t->intervals);
	VEC_FREE(&t->changes);
	VEC_FREE(&t->samples);
}

/* From 0 up to, but not including, 1. */
static double chance(struct timeline *t)
{
	t->random = t->random * 6364136223846793005U + 1442695040888963407U;
	return (double)(t->random >> 11) * 0x1p-53;
}

static bool is_same_stack_state(const struct stack_state *a, const struct stack_state *b)
{
	return a->unread == b->unread && a->stack == b->stack && a->state == b->state &&
	       a->kernel_stack_plus_one == b->kernel_stack_plus_one && a->syscall == b->syscall &&
	       a->method == b->method && a->is_earlier == b->is_earlier &&
	       a->statement.query == b->statement.query &&
	       a->statement.wait_event == b->statement.wait_event &&
	       a->statement.connection_id == b->statement.connection_id &&
	       a->statement.is_in_transaction == b->statement.is_in_transaction;
}

static void cover(struct timeline *t, int64_t periods, const struct stack_state *seen)
{
	struct interval *last = t->intervals.len ? &t->intervals.items[t->intervals.len - 1] : NULL;

	if (periods <= 0)
		return;
	if (last && last->cpu_plus_one == t->cpu_plus_one && is_same_stack_state(&last->seen, seen))
		last->periods += periods;
	else
		VEC_PUSH(&t->intervals, { .start_ns = t->covered_ns,
					  .periods = periods,
					  .cpu_plus_one = t->cpu_plus_one,
					  .seen = *seen });
	t->covered_ns += periods * t->rate->period_ns;
}

static void cover_until(struct timeline *t, int64_t time_ns, const struct stack_state *seen)
{
	cover(t, (time_ns - t->covered_ns) / t->rate->period_ns, seen);
}

static void cover_on_cpu(struct timeline *t, int64_t periods, const struct stack_state *seen)
{
	cover(t, periods, seen);
	t->unpaid_cpu_ns -= periods * t->rate->period_ns;
}

static struct stack_state stand_in(const struct timeline *t, const struct stack_state *earlier,
				   enum thread_state state)
{
	struct stack_state seen = *earlier;

	if (!earlier->state)
		seen = (struct stack_state){ .unread = not_sampled, .method = t->rate->method };
	seen.state = state;
	seen.is_earlier = !seen.unread;
	return seen;
}

struct stack_state stack_state_untied(const struct stack_state *seen,
				      const struct statement_state *statement)
{
	return (struct stack_state){ .unread = "not read in this statement",
				     .state = seen->state,
				     .method = seen->method,
				     .statement = *statement };
}

/* A long statement is preempted more than its share of the samples says, so it is read apart. */
static struct stack_state stack_of_preemption(const struct timeline *t)
{
	const struct running_statement *running = &t->running_statement;
	struct stack_state seen = stand_in(t, &t->last_running, STATE_RUNNABLE);

	if (!running->is_known || running->state.query == seen.statement.query)
		return seen;
	return stack_state_untied(&seen, &running->state);
}

static size_t rank_of_present_sleep(const struct timeline *t, int64_t length_ns)
{
	return t->sleep_rank_plus_one ? t->sleep_rank_plus_one - 1U : rank_of_sleep(length_ns);
}

/*
 * Most brief sleeps begin and end between two steps. The sleep that was read last would too often
 * be a long one, so the last of about the same length stands in.
 */
static const struct stack_state *similar_sleep(const struct timeline *t, size_t rank)
{
	for (size_t distance = 0; distance < SLEEP_CLASSES; distance++) {
		if (rank >= distance && t->last_sleeps[rank - distance].state)
			return &t->last_sleeps[rank - distance];
		if (rank + distance < SLEEP_CLASSES && t->last_sleeps[rank + distance].state)
			return &t->last_sleeps[rank + distance];
	}
	return &t->sleep;
}

static struct stack_state stack_of_sleep(const struct timeline *t, int64_t length_ns)
{
	if (t->sleep.state)
		return t->sleep;

	const struct stack_state *similar = similar_sleep(t, rank_of_present_sleep(t, length_ns));

	return stand_in(t, similar, similar->state ? similar->state : STATE_SLEEPING);
}

/*
 * Without privilege, a tick that lands in the kernel gives no sample. The last sample is then no
 * longer a fair one of the thread: it may be of the rare moments between long system calls.
 */
static void note_missing_sample(struct timeline *t)
{
	if (t->rate->kernel_is_unsampled)
		t->last_running = (struct stack_state){ .unread = "in the kernel",
							.state = STATE_RUNNING,
							.method = CAPTURE_PERF };
}

/*
 * A sample comes after a period on one CPU, so it can be late by a period for each CPU that the
 * thread has used. Time that is overdue by more is given a stack that was sampled before.
 */
static void close_period(struct timeline *t)
{
	int64_t period_ns = t->rate->period_ns, slowdown = t->rate->slowdown;
	int64_t overdue_ns = (t->rate->has_shared_clocks ? 2 * slowdown : slowdown + 1) * period_ns;

	if (t->covered_ns < t->period_end_ns && t->unpaid_cpu_ns >= overdue_ns) {
		note_missing_sample(t);

		struct stack_state running = stand_in(t, &t->last_running, STATE_RUNNING);

		cover_on_cpu(t, 1, &running);
	}
	if (t->off_cpu_ns)
		cover_until(t, t->period_end_ns, &t->off_cpu_pick);
	t->off_cpu_ns = 0;
	t->period_end_ns += period_ns;
}

/* Each moment off the CPU is as likely as any other to stand for its period. */
static void spend_in_period(struct timeline *t, int64_t ns, const struct stack_state *off_cpu)
{
	t->spent_ns += ns;
	if (!off_cpu) {
		int64_t tick_ns = t->rate->period_ns * t->rate->slowdown;

		t->unpaid_cpu_ns += ns;
		t->unsampled_ns += ns;
		if (t->unsampled_ns > tick_ns + tick_ns / 8)
			note_missing_sample(t);
		return;
	}
	t->off_cpu_ns += ns;
	if (chance(t) * (double)t->off_cpu_ns < (double)ns)
		t->off_cpu_pick = *off_cpu;
}

/* `off_cpu` is NULL for time on a CPU. */
static void spend(struct timeline *t, int64_t until_ns, const struct stack_state *off_cpu)
{
	int64_t period_ns = t->rate->period_ns;

	while (until_ns >= t->period_end_ns) {
		spend_in_period(t, t->period_end_ns - t->spent_ns, off_cpu);
		close_period(t);
		if (off_cpu) {
			t->spent_ns += (until_ns - t->spent_ns) / period_ns * period_ns;
			t->period_end_ns = t->spent_ns + period_ns;
			cover_until(t, t->spent_ns, off_cpu);
		}
	}
	if (until_ns > t->spent_ns)
		spend_in_period(t, until_ns - t->spent_ns, off_cpu);
}

/* The last `woken_ns` of a sleep were a wait for a CPU. */
static void spend_present_state(struct timeline *t, int64_t until_ns, int64_t woken_ns)
{
	struct stack_state off_cpu;

	if (t->sched_state == SCHED_STATE_ON_CPU) {
		spend(t, until_ns, NULL);
		return;
	}
	if (t->sched_state == SCHED_STATE_PREEMPTED || t->found_running) {
		off_cpu = stack_of_preemption(t);
	} else {
		off_cpu = stack_of_sleep(t, until_ns - t->since_ns);
		spend(t, until_ns - woken_ns, &off_cpu);
		off_cpu.state = STATE_RUNNABLE;
	}
	spend(t, until_ns, &off_cpu);
}

static int64_t periods_of_sample(const struct timeline *t)
{
	int64_t period_ns = t->rate->period_ns, slowdown = t->rate->slowdown;
	int64_t owed = (t->unpaid_cpu_ns + period_ns - 1) / period_ns;

	if (t->rate->has_shared_clocks)
		return t->unpaid_cpu_ns > -slowdown * period_ns ? slowdown : 0;
	return t->unpaid_cpu_ns > -period_ns ? MAX(MIN(owed, slowdown), 1) : 0;
}

static void pay_sample(struct timeline *t, const struct stack_state *seen)
{
	t->last_running = *seen;
	t->unsampled_ns = 0;
	if (!seen->is_earlier)
		cover_on_cpu(t, periods_of_sample(t), seen);
}

void timeline_add_sample(struct timeline *t, int64_t time_ns, uint32_t cpu,
			 const struct stack_state *seen)
{
	VEC_PUSH(&t->changes,
		 { .time_ns = time_ns, .cpu = cpu, .sched_state = SCHED_STATE_ON_CPU, true });
	VEC_PUSH(&t->samples, *seen);
}

/* What the first change says of the time before it. */
static void settle_start(struct timeline *t)
{
	const struct change *first = t->changes.items;

	if (t->sched_state == SCHED_STATE_UNKNOWN) {
		if (first->is_sample || first->sched_state != SCHED_STATE_ON_CPU)
			t->sched_state = SCHED_STATE_ON_CPU;
		else
			t->sched_state =
				t->found_running ? SCHED_STATE_PREEMPTED : SCHED_STATE_ASLEEP;
		t->found_running = false;
	}
	if (!t->cpu_plus_one)
		t->cpu_plus_one = first->cpu + 1;
}

/* Takes preemptions out of the run delay. Returns the share of each sleep that the rest makes. */
static double share_of_waking(struct timeline *t, int64_t run_delay_ns)
{
	enum sched_state sched_state = t->sched_state;
	int64_t since_ns = t->since_ns, asleep_ns = 0;

	t->unpaid_wake_ns += run_delay_ns;
	VEC_FOR_EACH (change, &t->changes) {
		int64_t ns = MAX(change->time_ns - since_ns, 0);

		if (sched_state == SCHED_STATE_PREEMPTED)
			t->unpaid_wake_ns -= ns;
		else if (sched_state == SCHED_STATE_ASLEEP)
			asleep_ns += ns;
		sched_state = change->sched_state;
		since_ns += ns;
	}

	int64_t woken_ns = MIN(MAX(t->unpaid_wake_ns, 0), asleep_ns);

	t->unpaid_wake_ns -= woken_ns;
	t->unpaid_wake_ns = MAX(MIN(t->unpaid_wake_ns, MAX_UNPAID_WAKE_NS), -MAX_UNPAID_WAKE_NS);
	return woken_ns ? (double)woken_ns / (double)asleep_ns : 0;
}

static void apply(struct timeline *t, const struct change *change, double waking_share)
{
	int64_t length_ns = MAX(change->time_ns - t->since_ns, 0);
	/* If it woke while it was being read, what was seen may be a later sleep. */
	bool is_doubtful = t->sleep.state && change->time_ns < t->sleep_seen_ns;

	t->sleep.is_earlier = is_doubtful && !t->sleep.unread;
	if (t->sched_state != SCHED_STATE_ON_CPU || change->time_ns >= t->period_end_ns)
		spend_present_state(t, change->time_ns,
				    (int64_t)((double)length_ns * waking_share));
	else if (change->time_ns > t->spent_ns)
		spend_in_period(t, change->time_ns - t->spent_ns, NULL);
	if (t->sleep.state) {
		t->last_sleeps[rank_of_present_sleep(t, length_ns)] = t->sleep;
		t->sleep = (struct stack_state){ 0 };
	}
	t->sched_state = change->sched_state;
	t->sleep_rank_plus_one = change->sleep_rank_plus_one;
	t->since_ns += length_ns;
	/* Each CPU counts towards a tick of its own. */
	if (t->cpu_plus_one != change->cpu + 1)
		t->unsampled_ns = 0;
	t->cpu_plus_one = change->cpu + 1;
}

void timeline_replay(struct timeline *t, int64_t run_delay_ns)
{
	if (!t->changes.len)
		return;
	settle_start(t);

	double waking_share = share_of_waking(t, run_delay_ns);
	const struct stack_state *sample = t->samples.items;

	VEC_FOR_EACH (change, &t->changes) {
		apply(t, change, waking_share);
		if (change->is_sample)
			pay_sample(t, sample++);
	}
	t->changes.len = t->samples.len = 0;
}

void timeline_lose_track(struct timeline *t, int64_t time_ns)
{
	spend_present_state(t, time_ns, 0);
	t->sched_state = SCHED_STATE_UNKNOWN;
	t->sleep_rank_plus_one = 0;
	t->since_ns = t->spent_ns;
	t->found_running = false;
	t->sleep = (struct stack_state){ 0 };
}

enum sched_state timeline_last_state(const struct timeline *t)
{
	return t->changes.len ? t->changes.items[t->changes.len - 1].sched_state : t->sched_state;
}

int64_t timeline_last_change_ns(const struct timeline *t)
{
	return t->changes.len ? t->changes.items[t->changes.len - 1].time_ns : t->since_ns;
}

bool timeline_wants_sleep_stack(const struct timeline *t)
{
	if (t->changes.len)
		return t->changes.items[t->changes.len - 1].sched_state == SCHED_STATE_ASLEEP;
	return !t->sleep.state && !t->found_running &&
	       (t->sched_state == SCHED_STATE_ASLEEP || t->sched_state == SCHED_STATE_UNKNOWN);
}

void timeline_saw_sleep(struct timeline *t, int64_t time_ns, const struct stack_state *seen)
{
	t->sleep = *seen;
	t->sleep_seen_ns = time_ns;
}

void timeline_saw_running(struct timeline *t)
{
	t->found_running = t->sched_state == SCHED_STATE_UNKNOWN;
}

void timeline_visit_stacks(struct timeline *t,
			   void (*visit)(void *context, struct stack_state *seen), void *context)
{
	VEC_FOR_EACH (interval, &t->intervals)
		visit(context, &interval->seen);
	VEC_FOR_EACH (sample, &t->samples)
		visit(context, sample);
	for (size_t i = 0; i < SLEEP_CLASSES; i++)
		visit(context, &t->last_sleeps[i]);
	visit(context, &t->off_cpu_pick);
	visit(context, &t->sleep);
	visit(context, &t->last_running);
}

/* At the start of a thread's recording, a stack that was seen soon after must do. */
static void fill_in_stacks(struct timeline *t)
{
	VEC_FOR_EACH (interval, &t->intervals) {
		enum thread_state state = interval->seen.state;
		const struct stack_state *later = &t->last_running;

		if (interval->seen.unread != not_sampled)
			continue;
		if (state != STATE_RUNNING && (state != STATE_RUNNABLE || !later->state))
			later = similar_sleep(t, 0);
		interval->seen = stand_in(t, later, state);
	}
}

void timeline_advance(struct timeline *t, int64_t time_ns)
{
	/* If it has been on a CPU all along, its first sample will say so. */
	int64_t first_sample_ns = t->since_ns + 2 * t->rate->period_ns * t->rate->slowdown;

	if (t->sched_state == SCHED_STATE_ON_CPU || t->sched_state == SCHED_STATE_PREEMPTED)
		spend_present_state(t, time_ns, 0);
	else if (!t->found_running || time_ns > first_sample_ns)
		spend_present_state(t, time_ns - SLEEP_HOLDBACK_NS, 0);
	fill_in_stacks(t);
}

/* Takes periods off the end that were given to waiting, until `wanted` are free before `end_ns`. */
static void make_room(struct timeline *t, int64_t wanted, int64_t end_ns)
{
	int64_t period_ns = t->rate->period_ns;

	while (t->covered_ns + wanted * period_ns > end_ns && t->intervals.len) {
		struct interval *last = &t->intervals.items[t->intervals.len - 1];

		if (last->seen.state == STATE_RUNNING)
			break;
		t->covered_ns -= period_ns;
		t->intervals.len -= --last->periods == 0;
	}
}

/* Takes away the latest periods of waiting until the intervals end by `end_ns`. */
static void take_back_waiting(struct timeline *t, int64_t end_ns)
{
	struct interval *intervals = t->intervals.items;

	for (size_t at = t->intervals.len; at > 0 && t->covered_ns > end_ns;) {
		struct interval *waiting = &intervals[at - 1];

		if (waiting->seen.state == STATE_RUNNING) {
			at--;
			continue;
		}
		t->covered_ns -= t->rate->period_ns;
		for (size_t later = at; later < t->intervals.len; later++)
			intervals[later].start_ns -= t->rate->period_ns;
		if (--waiting->periods == 0)
			memmove(waiting, waiting + 1,
				(t->intervals.len-- - at--) * sizeof(*waiting));
	}
}

/*
 * A shared clock has given the thread its time on a CPU on average, so none is owed. To fill up a
 * brief life that no tick met would count it twice, since others of its kind got a whole tick.
 */
static void finish_by_shared_clocks(struct timeline *t, int64_t luck_ns, int64_t end_ns)
{
	int64_t period_ns = t->rate->period_ns;
	struct stack_state running = stand_in(t, &t->last_running, STATE_RUNNING);

	if (t->spent_ns - t->start_ns > BRIEF_LIFE_TICKS * period_ns * t->rate->slowdown) {
		take_back_waiting(t, end_ns);
		cover_until(t, end_ns, t->off_cpu_ns ? &t->off_cpu_pick : &running);
	} else if (t->off_cpu_pick.state) {
		end_ns = t->spent_ns - t->unpaid_cpu_ns + luck_ns;
		take_back_waiting(t, end_ns);
		cover_until(t, end_ns, &t->off_cpu_pick);
	}
}

static void finish_by_own_clock(struct timeline *t, int64_t luck_ns, int64_t end_ns)
{
	int64_t owed = MAX(t->unpaid_cpu_ns + luck_ns, 0) / t->rate->period_ns;
	struct stack_state running = stand_in(t, &t->last_running, STATE_RUNNING);

	if (owed)
		make_room(t, owed, end_ns);
	cover_on_cpu(t, owed, &running);
	cover_until(t, end_ns, t->off_cpu_pick.state ? &t->off_cpu_pick : &running);
}

void timeline_finish(struct timeline *t, int64_t time_ns)
{
	int64_t period_ns = t->rate->period_ns;

	spend_present_state(t, time_ns, 0);

	/* One draw for both, so that a thread that never left its CPU gets no time off it. */
	int64_t luck_ns = (int64_t)(chance(t) * (double)period_ns);
	int64_t end_ns = t->period_end_ns - (t->spent_ns + luck_ns < t->period_end_ns) * period_ns;

	if (t->rate->has_shared_clocks)
		finish_by_shared_clocks(t, luck_ns, end_ns);
	else
		finish_by_own_clock(t, luck_ns, end_ns);
	fill_in_stacks(t);
}

void timeline_assume(struct timeline *t, int64_t time_ns, const struct stack_state *seen,
		     double cpu_share)
{
	int64_t period_ns = t->rate->period_ns;
	int64_t periods = (time_ns + period_ns / 2 - t->covered_ns) / period_ns;
	struct stack_state rest = *seen;

	if (periods > 0 && seen->state == STATE_RUNNING) {
		/* What is left of a period is carried over, from a start that is drawn by chance.
		 */
		if (!t->unpaid_cpu_ns)
			t->unpaid_cpu_ns = (int64_t)(chance(t) * (double)period_ns);
		t->unpaid_cpu_ns += (int64_t)((double)(periods * period_ns) * cpu_share);

		int64_t on_cpu = t->unpaid_cpu_ns / period_ns;

		cover_on_cpu(t, on_cpu, seen);
		periods -= on_cpu;
		rest.state = STATE_RUNNABLE;
	}
	cover(t, periods, &rest);
}
