#include "samples/generation.h"

size_t generation_size(const struct profile *profile)
{
	return interner_count(&profile->threads) + profile->strings.temporary.len;
}

bool sink_can_forget_ids(const struct sink *sink)
{
	while (sink && sink->forget_ids)
		sink = sink->next;
	return !sink;
}

void generation_begin(struct generation *generation, struct profile *profile, struct sink *sink)
{
	for (; sink; sink = sink->next)
		sink->forget_ids(sink);
	*generation = (struct generation){ .profile = profile, .old = *profile };
	profile->frames = profile->stacks = profile->threads = (struct interner){ 0 };
	profile_add_thread(profile, &(struct thread){ 0 });
}

void generation_keep_string(struct generation *generation, string_id id)
{
	interner_spare(&generation->profile->strings, id);
}

stack_id generation_keep_stack(struct generation *generation, stack_id id)
{
	struct stack stack = profile_stack(&generation->old, id);

	generation->frames.len = 0;
	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(&generation->old, stack.frames[i]);

		generation_keep_string(generation, frame->name);
		VEC_PUSH(&generation->frames, profile_add_frame(generation->profile, frame));
	}
	stack.frames = generation->frames.items;
	return profile_add_stack(generation->profile, &stack);
}

thread_id generation_keep_thread(struct generation *generation, thread_id id)
{
	const struct thread *thread = profile_thread(&generation->old, id);

	generation_keep_string(generation, thread->name);
	generation_keep_string(generation, thread->process_name);
	return profile_add_thread(generation->profile, thread);
}

void generation_end(struct generation *generation)
{
	interner_sweep(&generation->profile->strings);
	interner_deinit(&generation->old.frames);
	interner_deinit(&generation->old.stacks);
	interner_deinit(&generation->old.threads);
	VEC_FREE(&generation->frames);
}
