#include "cmd/serve/crowd.h"

struct change {
	int64_t time_ns;
	int32_t threads;
};

/* At the same time, those who leave go first: a thread's next sample must not count it twice. */
static int compare_changes(const void *a, const void *b)
{
	const struct change *one = a, *other = b;

	return one->time_ns != other->time_ns ? COMPARE(one->time_ns, other->time_ns)
					      : COMPARE(one->threads, other->threads);
}

/* A brief sleep that no look caught has the stack of another. That is no proof of a pile-up. */
static bool is_guess(const struct sample *sample)
{
	return (sample->flags & SAMPLE_EARLIER_STACK) && sample->state != STATE_RUNNING &&
	       sample->state != STATE_RUNNABLE;
}

struct crowd largest_crowd(const struct review *review, struct stack_filter *filter)
{
	VEC(struct change) changes = { 0 };
	struct crowd largest = { 0 };
	int64_t threads = 0;

	VEC_FOR_EACH (sample, &review->samples) {
		struct stretch part = review_part(review, sample);

		if (part.from_ns < part.to_ns && !is_guess(sample) &&
		    stack_filter_judge(filter, sample->stack).is_selected) {
			VEC_PUSH(&changes, { part.from_ns, 1 });
			VEC_PUSH(&changes, { part.to_ns, -1 });
		}
	}
	VEC_SORT(&changes, compare_changes);
	VEC_FOR_EACH (change, &changes) {
		threads += change->threads;
		if (threads > largest.threads)
			largest = (struct crowd){ threads, change->time_ns };
	}
	VEC_FREE(&changes);
	return largest;
}
