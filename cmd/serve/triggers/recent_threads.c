#include "cmd/serve/triggers/recent_threads.h"

#include "base/clock.h"
#include "capture/waits/futex.h"
#include "cmd/messages.h"

#define SHORTEST_INTERVAL_NS (500 * NS_PER_MS)

struct change {
	int64_t time_ns;
	int32_t threads;
};

void recent_threads_init(struct recent_threads *recent, struct profile *profile,
			 const struct serve_settings *settings)
{
	struct error err;

	*recent = (struct recent_threads){ .profile = profile,
					   .rules = rules_create(profile),
					   .triggers = &settings->triggers };
	if (rule_settings_load(&settings->rules, recent->rules, &err) < 0)
		say("%s; going on without those rules", err.message);
}

void recent_threads_begin(struct recent_threads *recent, int64_t start_ns)
{
	recent->times = (struct time_interval){ .from_ns = start_ns, .to_ns = start_ns };
}

void recent_threads_deinit(struct recent_threads *recent)
{
	recent_threads_forget_ids(recent);
	VEC_FREE(&recent->periods);
	long_waits_deinit(&recent->waits);
	rules_destroy(recent->rules);
}

void recent_threads_forget_ids(struct recent_threads *recent)
{
	VEC_FOR_EACH (filter, &recent->filters)
		stack_filter_deinit(filter);
	VEC_FREE(&recent->filters);
	rules_forget_ids(recent->rules);
}

static uint64_t triggers_of(struct recent_threads *recent, stack_id stack, enum activity activity)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < recent->triggers->list.len; i++) {
		const struct trigger *trigger = &recent->triggers->list.items[i];
		struct stack_filter *filter = VEC_SLOT(&recent->filters, i);

		bits |= (uint64_t)(trigger->kind == TRIGGER_ACTIVE && activity != ACTIVITY_IDLE)
			<< i;
		if (trigger->kind != TRIGGER_FRAME)
			continue;
		if (!filter->profile)
			stack_filter_init(filter, recent->profile, &trigger->stacks);
		bits |= (uint64_t)stack_filter_judge(filter, stack).is_selected << i;
	}
	return bits;
}

static bool may_wait_for_owner(const struct profile *profile, const struct sample *sample)
{
	if (sample->state != STATE_SLEEPING ||
	    !slice_is(profile_string(profile, sample->syscall), "futex"))
		return false;

	enum futex_caller caller = futex_caller_of(profile, sample->stack);

	return caller != CALLER_CONDITION && caller != CALLER_SEMAPHORE;
}

/* A brief sleep that began and ended between two samples has the stack of another, which proves
 * nothing. */
static bool is_guess(const struct sample *sample)
{
	return (sample->flags & SAMPLE_EARLIER_STACK) && sample->state != STATE_RUNNING &&
	       sample->state != STATE_RUNNABLE;
}

void recent_threads_add(struct recent_threads *recent, const struct sample *sample)
{
	const struct thread *thread = profile_thread(recent->profile, sample->thread);
	struct thread_period period = { .times = { .from_ns = sample->time_ns,
						   .to_ns = sample->time_ns + sample->duration_ns },
					.pid = thread->pid,
					.tid = thread->tid,
					.state = sample->state,
					.activity = sample_activity(recent->profile, recent->rules,
								    sample) };

	if (!is_guess(sample)) {
		period.may_wait_for_owner = may_wait_for_owner(recent->profile, sample);
		period.triggers = triggers_of(recent, sample->stack, period.activity);
		long_waits_add(&recent->waits, recent->profile, sample, period.activity);
	}
	VEC_PUSH(&recent->periods, period);
}

bool recent_threads_advance(struct recent_threads *recent, int64_t complete_ns)
{
	size_t kept = 0;

	if (complete_ns - recent->times.to_ns < SHORTEST_INTERVAL_NS)
		return false;
	recent->times =
		(struct time_interval){ .from_ns = recent->times.to_ns, .to_ns = complete_ns };
	VEC_FOR_EACH (period, &recent->periods)
		if (period->times.to_ns > recent->times.from_ns)
			recent->periods.items[kept++] = *period;
	recent->periods.len = kept;
	long_waits_advance(&recent->waits, complete_ns);
	return true;
}

int64_t recent_threads_share_ns(const struct recent_threads *recent,
				const struct thread_period *period)
{
	return time_overlap_ns(recent->times, period->times);
}

/* At the same time, those who leave go first: a thread's next period must not count it twice. */
static int compare_changes(const void *a, const void *b)
{
	const struct change *one = a, *other = b;

	return one->time_ns != other->time_ns ? COMPARE(one->time_ns, other->time_ns)
					      : COMPARE(one->threads, other->threads);
}

struct thread_peak recent_threads_peak(const struct recent_threads *recent, size_t trigger)
{
	VEC(struct change) changes = { 0 };
	struct thread_peak largest = { 0 };
	int64_t threads = 0;

	VEC_FOR_EACH (period, &recent->periods) {
		if ((period->triggers >> trigger & 1) && recent_threads_share_ns(recent, period)) {
			VEC_PUSH(&changes, { MAX(period->times.from_ns, recent->times.from_ns),
					     .threads = 1 });
			VEC_PUSH(&changes, { .time_ns = period->times.to_ns, .threads = -1 });
		}
	}
	VEC_SORT(&changes, compare_changes);
	VEC_FOR_EACH (change, &changes) {
		threads += change->threads;
		if (threads && threads >= largest.threads)
			largest = (struct thread_peak){
				.threads = threads,
				.time_ns = MIN(change[1].time_ns, recent->times.to_ns) - 1
			};
	}
	VEC_FREE(&changes);
	return largest;
}

void recent_threads_mean_active(const struct recent_threads *recent, double by_kind[ACTIVE_KINDS])
{
	int64_t sums_ns[ACTIVITY_IDLE + 1] = { 0 };

	VEC_FOR_EACH (period, &recent->periods)
		sums_ns[period->activity] += recent_threads_share_ns(recent, period);
	for (size_t kind = 0; kind < ACTIVE_KINDS; kind++)
		by_kind[kind] = (double)sums_ns[kind] /
				(double)MAX(recent->times.to_ns - recent->times.from_ns, 1);
}

void recent_threads_count_threads(const struct recent_threads *recent,
				  uint32_t by_state[STATE_COUNT])
{
	int64_t end_ns = recent->times.to_ns;

	memset(by_state, 0, STATE_COUNT * sizeof(*by_state));
	VEC_FOR_EACH (period, &recent->periods)
		by_state[period->state] +=
			period->times.from_ns < end_ns && end_ns <= period->times.to_ns;
}
