#include "capture/bpf/locks/apportion.h"

/* An event with a count of 1 is drawn in the timeline as a wait that happened just so. */
#define SMALLEST_PART 2

void apportioner_deinit(struct apportioner *a)
{
	VEC_FREE(&a->samples);
}

/* A wait that was sure of its record stands for no other, so it serves only for want of better. */
void apportioner_add_sample(struct apportioner *a, const struct sampled_wait *sample)
{
	bool has_better = a->samples.len && a->samples.items[0].unsampled_ns;

	if (has_better && !sample->unsampled_ns)
		return;
	if (!has_better || a->is_used)
		a->samples.len = 0;
	a->is_used = false;
	VEC_PUSH(&a->samples, *sample);
}

static int compare_durations(const void *a, const void *b)
{
	const struct sampled_wait *one = a, *other = b;

	return COMPARE(one->event.duration_ns, other->event.duration_ns);
}

static double weight_of(const struct sampled_wait *sample)
{
	return (double)MAX(sample->unsampled_ns, 1);
}

/* Both are in order of length, so that short waits go to the stacks that had short waits. */
void apportioner_begin(struct apportioner *a, int64_t total_ns)
{
	double all_weights = 0;

	VEC_SORT(&a->samples, compare_durations);
	VEC_FOR_EACH (sample, &a->samples)
		all_weights += weight_of(sample);
	a->scale = (double)total_ns / all_weights;
	a->next = 0;
	a->credit_ns = 0;
	a->is_used = true;
}

bool apportioner_take(struct apportioner *a, struct event *sum, struct event *part)
{
	if (!sum->count)
		return false;

	double mean_ns = MAX((double)sum->duration_ns / (double)sum->count, 1);

	while (!a->next || (a->credit_ns < mean_ns / 2 && a->next < a->samples.len))
		a->credit_ns += a->scale * weight_of(&a->samples.items[a->next++]);

	double due = a->credit_ns / mean_ns;
	uint64_t count = due > SMALLEST_PART ? (uint64_t)due : SMALLEST_PART;

	if (count + SMALLEST_PART > sum->count || a->next == a->samples.len)
		count = sum->count;
	*part = a->samples.items[a->next - 1].event;
	part->flags = 0;
	part->at.time_ns = sum->at.time_ns;
	part->peer.time_ns = 0;
	part->count = count;
	part->duration_ns = (int64_t)((__int128)sum->duration_ns * count / sum->count);
	part->value = count == sum->count ? sum->value : 0;
	if (count == 1) {
		part->at.thread = sum->at.thread;
		part->peer.thread = 0;
	}
	sum->count -= count;
	sum->duration_ns -= part->duration_ns;
	a->credit_ns -= (double)part->duration_ns;
	return true;
}
