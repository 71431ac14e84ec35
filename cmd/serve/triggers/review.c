#include "cmd/serve/triggers/review.h"

#include "base/clock.h"
#include "capture/waits/futex.h"

#define SHORTEST_REVIEW_NS (500 * NS_PER_MS)

struct change {
	int64_t time_ns;
	int32_t threads;
};

void review_init(struct review *review, struct profile *profile, const struct triggers *triggers,
		 int64_t start_ns)
{
	*review =
		(struct review){ { start_ns, start_ns }, .profile = profile, .triggers = triggers };
}

void review_deinit(struct review *review)
{
	review_forget_ids(review);
	VEC_FREE(&review->stays);
}

void review_forget_ids(struct review *review)
{
	VEC_FOR_EACH (filter, &review->filters)
		stack_filter_deinit(filter);
	VEC_FREE(&review->filters);
}

static uint64_t triggers_of(struct review *review, stack_id stack)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < review->triggers->list.len; i++) {
		struct stack_filter *filter = VEC_SLOT(&review->filters, i);

		if (!filter->profile)
			stack_filter_init(filter, review->profile,
					  &review->triggers->list.items[i].stacks);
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

/* A brief sleep that no look caught has the stack of another, which proves nothing. */
static bool is_guess(const struct sample *sample)
{
	return (sample->flags & SAMPLE_EARLIER_STACK) && sample->state != STATE_RUNNING &&
	       sample->state != STATE_RUNNABLE;
}

void review_add(struct review *review, const struct sample *sample)
{
	const struct thread *thread = profile_thread(review->profile, sample->thread);
	struct stay stay = { { sample->time_ns, sample->time_ns + sample->duration_ns },
			     thread->pid,
			     thread->tid,
			     sample->state };

	if (!is_guess(sample)) {
		stay.may_wait_for_owner = may_wait_for_owner(review->profile, sample);
		stay.triggers = triggers_of(review, sample->stack);
	}
	VEC_PUSH(&review->stays, stay);
}

bool review_advance(struct review *review, int64_t complete_ns)
{
	size_t kept = 0;

	if (complete_ns - review->times.to_ns < SHORTEST_REVIEW_NS)
		return false;
	review->times = (struct stretch){ review->times.to_ns, complete_ns };
	VEC_FOR_EACH (stay, &review->stays)
		if (stay->times.to_ns > review->times.from_ns)
			review->stays.items[kept++] = *stay;
	review->stays.len = kept;
	return true;
}

int64_t review_share_ns(const struct review *review, const struct stay *stay)
{
	return stretch_overlap_ns(review->times, stay->times);
}

/* At the same time, those who leave go first: a thread's next stay must not count it twice. */
static int compare_changes(const void *a, const void *b)
{
	const struct change *one = a, *other = b;

	return one->time_ns != other->time_ns ? COMPARE(one->time_ns, other->time_ns)
					      : COMPARE(one->threads, other->threads);
}

struct crowd review_largest_crowd(const struct review *review, size_t trigger)
{
	VEC(struct change) changes = { 0 };
	struct crowd largest = { 0 };
	int64_t threads = 0;

	VEC_FOR_EACH (stay, &review->stays) {
		if ((stay->triggers >> trigger & 1) && review_share_ns(review, stay)) {
			VEC_PUSH(&changes, { MAX(stay->times.from_ns, review->times.from_ns), 1 });
			VEC_PUSH(&changes, { stay->times.to_ns, -1 });
		}
	}
	VEC_SORT(&changes, compare_changes);
	VEC_FOR_EACH (change, &changes) {
		threads += change->threads;
		if (threads && threads >= largest.threads)
			largest = (struct crowd){ threads,
						  MIN(change[1].time_ns, review->times.to_ns) - 1 };
	}
	VEC_FREE(&changes);
	return largest;
}

void review_count_threads(const struct review *review, uint32_t by_state[STATE_COUNT])
{
	int64_t end_ns = review->times.to_ns;

	memset(by_state, 0, STATE_COUNT * sizeof(*by_state));
	VEC_FOR_EACH (stay, &review->stays)
		by_state[stay->state] +=
			stay->times.from_ns < end_ns && end_ns <= stay->times.to_ns;
}
