#include "summarize/brief/thread_counts.h"

#include "summarize/tally.h"

/* So much of a name is worth showing, if the whole does not fit. */
#define TELLING_PREFIX_LEN 20

void thread_counts_deinit(struct thread_counts *counts)
{
	labeler_deinit(&counts->labeler);
	for (size_t i = 0; i < ARRAY_LEN(counts->paths); i++)
		rollup_deinit(&counts->paths[i]);
	VEC_FREE(&counts->threads);
	interner_deinit(&counts->keys);
	map_deinit(&counts->path_by_stack);
	map_deinit(&counts->kernel_frames_by_stack);
	VEC_FREE(&counts->folded.labels);
}

static enum thread_category category_of(struct thread_counts *counts, const struct sample *sample)
{
	enum idleness idleness = rules_idleness(counts->rules, sample);

	if (idleness == IDLE_CONNECTION)
		return sample->flags & SAMPLE_IN_TRANSACTION ? CATEGORY_IDLE_IN_TRANSACTION
							     : CATEGORY_IDLE_CONNECTION;
	if (idleness == IDLE_BACKGROUND)
		return CATEGORY_IDLE_BACKGROUND;
	if (profile_stack(counts->labeler.profile, sample->stack).end == STACK_UNREAD &&
	    !is_kernel_worker(counts->labeler.profile, sample))
		return sample->state == STATE_RUNNING ? CATEGORY_BUSY : CATEGORY_UNREAD;
	switch (sample->state) {
	case STATE_RUNNING:
	case STATE_RUNNABLE:
		return CATEGORY_BUSY;
	case STATE_SLEEPING:
		return CATEGORY_WAITING;
	case STATE_DISK:
		return CATEGORY_DISK;
	case STATE_STOPPED:
		return CATEGORY_STOPPED;
	default:
		return rules_judge(counts->rules, sample->stack).waits ? CATEGORY_WAITING
								       : CATEGORY_BUSY;
	}
}

static uint32_t add_path(struct thread_counts *counts, enum thread_category category,
			 stack_id stack)
{
	struct rollup *paths = &counts->paths[category];
	uint32_t node = 0;
	size_t columns = 0;

	fold_stack(&counts->labeler, counts->rules, stack, &counts->folded);
	if (category == CATEGORY_BUSY) {
		for (size_t i = counts->folded.labels.len; i-- > 0;)
			node = rollup_step(paths, node, counts->folded.labels.items[i]);
		return node;
	}
	VEC_FOR_EACH (label, &counts->folded.labels) {
		size_t len = profile_string(counts->labeler.profile, *label).len;

		if (node && columns + MIN(len, TELLING_PREFIX_LEN) > counts->columns)
			return rollup_step(paths, node,
					   profile_add_text(counts->labeler.profile, "..."));
		node = rollup_step(paths, node, *label);
		columns += len + strlen(" < ");
	}
	return node;
}

void thread_counts_add(struct thread_counts *counts, const struct sample *sample)
{
	struct count_key key = { .connection_id = sample->connection_id,
				 .category = category_of(counts, sample),
				 .thread = sample->thread,
				 .query = sample->query };

	if (key.category < FIRST_IDLE_CATEGORY) {
		uint64_t *path_plus_one = map_slot(&counts->path_by_stack,
						   (uint64_t)key.category << 32 | sample->stack);
		uint64_t *kernel_frames = map_slot(&counts->kernel_frames_by_stack, sample->stack);

		if (!*path_plus_one) {
			*path_plus_one = add_path(counts, key.category, sample->stack) + 1;
			*kernel_frames = kernel_frames_text(&counts->labeler, sample->stack);
		}
		key.kernel_frames = *kernel_frames;
		key.syscall = key.category == CATEGORY_BUSY ? 0 : sample->syscall;
		key.path = *path_plus_one - 1;
		rollup_add(&counts->paths[key.category], key.path, sample->weight);
	}

	uint32_t index = intern(&counts->keys, &key, sizeof(key));
	struct counted_thread *thread = VEC_SLOT(&counts->threads, index);

	*thread = (struct counted_thread){
		.key = key,
		.example = sample->stack,
		.weight = saturating_sum(thread->weight, sample->weight),
		.runnable_weight =
			saturating_sum(thread->runnable_weight,
				       sample->state == STATE_RUNNABLE ? sample->weight : 0),
		.cpu_plus_one = sample->cpu_plus_one,
		.asleep_ns = sample->asleep_ns,
		.last_snapshot = counts->snapshots
	};
	counts->in_snapshot = true;
}

void thread_counts_end_snapshot(struct thread_counts *counts)
{
	counts->snapshots++;
	counts->in_snapshot = false;
}
