#include "summarize/stuck.h"

struct watched_thread {
	/* One a snapshot, or all of a recording; none once it has moved. */
	VEC(struct sample) samples;
	int64_t recorded_ns;
};

/* The frames from the function that is running outward, without what was inlined into it. */
static struct stack from_running_function(const struct profile *p, stack_id id)
{
	struct stack stack = profile_stack(p, id);

	while (stack.depth > 1 && (profile_frame(p, *stack.frames)->flags & FRAME_INLINED)) {
		stack.frames++;
		stack.depth--;
	}
	return stack;
}

/* A thread that spins is in one function, but not at one address. */
static bool is_same_place(const struct profile *p, stack_id one_id, stack_id other_id)
{
	struct stack one = from_running_function(p, one_id),
		     other = from_running_function(p, other_id);

	if (!one.depth || one.depth != other.depth)
		return false;

	const struct frame *top = profile_frame(p, *one.frames),
			   *other_top = profile_frame(p, *other.frames);
	bool is_known = top->name || top->function_start;

	return (top == other_top ||
		(is_known && top->name == other_top->name && top->module == other_top->module &&
		 top->function_start == other_top->function_start)) &&
	       memcmp(one.frames + 1, other.frames + 1, (one.depth - 1) * sizeof(frame_id)) == 0;
}

static bool has_moved(const struct profile *p, const struct sample *first, const struct sample *now)
{
	return first->query != now->query || first->connection_id != now->connection_id ||
	       !is_same_place(p, first->stack, now->stack);
}

static void add_recorded(struct stuck *stuck, struct watched_thread *watched,
			 const struct sample *sample)
{
	if (!watched->recorded_ns ||
	    (watched->samples.len && !has_moved(stuck->profile, watched->samples.items, sample)))
		VEC_PUSH(&watched->samples, *sample);
	else
		VEC_FREE(&watched->samples);
	watched->recorded_ns += MIN(sample->duration_ns, INT64_MAX - watched->recorded_ns);
	stuck->recorded_ns = MAX(stuck->recorded_ns, watched->recorded_ns);
}

/* A goroutine may have the number of a thread. A pid has 22 bits at most. */
static uint64_t key_of(const struct thread *thread)
{
	uint64_t pid = (uint32_t)thread->pid;

	return thread->goroutine ? ~(pid << 40 ^ thread->goroutine)
				 : pid << 32 | (uint32_t)thread->tid;
}

static void add(struct sink *sink, const struct sample *sample)
{
	struct stuck *stuck = CONTAINER_OF(sink, struct stuck, sink);
	const struct thread *thread = profile_thread(stuck->profile, sample->thread);
	uint64_t key = key_of(thread);
	size_t snapshot = stuck->snapshot_times.len;
	bool is_recorded = sample->duration_ns > 0 && stuck->profile->origin.period_ns;

	stuck->in_snapshot |= !is_recorded;
	if ((thread->tid || thread->goroutine) && snapshot == 0 &&
	    !map_find(&stuck->index_by_tid, key)) {
		VEC_PUSH(&stuck->threads, { 0 });
		*map_slot(&stuck->index_by_tid, key) = stuck->threads.len;
	}

	const uint64_t *index_plus_one = map_find(&stuck->index_by_tid, key);

	if (!index_plus_one)
		return;

	struct watched_thread *watched = &stuck->threads.items[*index_plus_one - 1];

	if (is_recorded) {
		add_recorded(stuck, watched, sample);
		return;
	}
	if (watched->samples.len > snapshot)
		return;
	if (watched->samples.len < snapshot ||
	    (snapshot && has_moved(stuck->profile, watched->samples.items, sample)))
		VEC_FREE(&watched->samples);
	else
		VEC_PUSH(&watched->samples, *sample);
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	struct stuck *stuck = CONTAINER_OF(sink, struct stuck, sink);

	if (stuck->in_snapshot)
		VEC_PUSH(&stuck->snapshot_times, time_ns);
	stuck->in_snapshot = false;
}

void stuck_deinit(struct stuck *stuck)
{
	VEC_FOR_EACH (watched, &stuck->threads)
		VEC_FREE(&watched->samples);
	VEC_FREE(&stuck->threads);
	VEC_FREE(&stuck->snapshot_times);
	map_deinit(&stuck->index_by_tid);
}

/* Each thread's time is rounded to whole periods, at its start and at its end. */
static void release_recorded(struct stuck *stuck)
{
	VEC_FOR_EACH (watched, &stuck->threads)
		if ((stuck->recorded_ns - watched->recorded_ns) / 2 <=
		    stuck->profile->origin.period_ns)
			VEC_FOR_EACH (sample, &watched->samples)
				sink_add(stuck->sink.next, sample);
}

static int finish(struct sink *sink, struct error *err)
{
	struct stuck *stuck = CONTAINER_OF(sink, struct stuck, sink);

	end_snapshot(sink, 0);

	size_t count = stuck->snapshot_times.len;

	if (stuck->recorded_ns && count)
		return error_set(err, EINVAL, "--stuck cannot compare snapshots with a recording");
	if (stuck->recorded_ns)
		release_recorded(stuck);
	if (count == 1)
		return error_set(
			err, EINVAL,
			"--stuck compares snapshots, and there is only one; take several with -i");
	if (count && !stuck->threads.len)
		return error_set(err, EINVAL, "--stuck needs thread ids, and the input has none");
	for (size_t i = 0; i < count; i++) {
		VEC_FOR_EACH (watched, &stuck->threads)
			if (watched->samples.len == count)
				sink_add(stuck->sink.next, &watched->samples.items[i]);
		sink_end_snapshot(stuck->sink.next, stuck->snapshot_times.items[i]);
	}
	return 0;
}

void stuck_init(struct stuck *stuck, const struct profile *profile)
{
	*stuck = (struct stuck){
		.sink = { .add = add,
			  .end_snapshot = end_snapshot,
			  .finish = finish,
			  .is_filter = true },
		.profile = profile,
	};
}
