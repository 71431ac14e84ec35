#include "cmd/serve/triggers/long_waits.h"

#include "base/clock.h"

/* On a loaded host, a thread that is woken only to look at the clock waits this long for a CPU. */
#define LONGEST_BREAK_NS (500 * NS_PER_MS)

void long_waits_deinit(struct long_waits *waits)
{
	VEC_FREE(&waits->list);
	map_deinit(&waits->index_plus_one_by_tid);
}

static uint64_t place_of(const struct profile *profile, const struct sample *sample)
{
	struct stack stack = profile_stack(profile, sample->stack);
	uint64_t words[2] = { sample->connection_id };

	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(profile, stack.frames[i]);

		words[1] = frame->addr;
		if (!(frame->flags & FRAME_KERNEL))
			words[0] = hash_bytes(words, sizeof(words));
	}
	return words[0];
}

void long_waits_add(struct long_waits *waits, const struct profile *profile,
		    const struct sample *sample, enum activity activity)
{
	const struct thread *thread = profile_thread(profile, sample->thread);
	uint64_t *index_plus_one = map_find(&waits->index_plus_one_by_tid, thread->tid);
	struct long_wait *earlier = index_plus_one ? &waits->list.items[*index_plus_one - 1] : NULL;

	if (activity == ACTIVITY_IDLE && earlier)
		earlier->times = (struct time_interval){ 0 };
	if (activity == ACTIVITY_IDLE || activity == ACTIVITY_CPU || activity == ACTIVITY_QUEUED)
		return;

	struct long_wait wait = { .pid = thread->pid,
				  .tid = thread->tid,
				  .activity = activity,
				  .place = place_of(profile, sample),
				  .times = { .from_ns = sample->time_ns,
					     .to_ns = sample->time_ns + sample->duration_ns } };

	if (!earlier) {
		VEC_PUSH(&waits->list, wait);
		*map_slot(&waits->index_plus_one_by_tid, thread->tid) = waits->list.len;
		return;
	}
	if (earlier->place == wait.place &&
	    wait.times.from_ns - earlier->times.to_ns <= LONGEST_BREAK_NS)
		wait.times.from_ns = earlier->times.from_ns;
	*earlier = wait;
}

void long_waits_advance(struct long_waits *waits, int64_t complete_ns)
{
	size_t kept = 0;

	VEC_FOR_EACH (wait, &waits->list) {
		if (complete_ns - wait->times.to_ns > LONGEST_BREAK_NS) {
			map_remove(&waits->index_plus_one_by_tid, wait->tid);
			continue;
		}
		waits->list.items[kept++] = *wait;
		*map_slot(&waits->index_plus_one_by_tid, wait->tid) = kept;
	}
	waits->list.len = kept;
}

int64_t long_waits_longest_ns(const struct long_waits *waits, enum activity activity)
{
	int64_t longest_ns = 0;

	VEC_FOR_EACH (wait, &waits->list)
		if (wait->activity == activity)
			longest_ns = MAX(longest_ns, long_wait_ns(wait));
	return longest_ns;
}
