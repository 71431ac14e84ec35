#include "capture/record/forget.h"

struct move {
	struct profile *profile;
	struct profile old; /* it owns only the tables that were taken from `profile` */
	VEC(raw_stack_id *) raw_stacks;
	VEC(frame_id) frames;
};

static stack_id move_stack(struct move *move, stack_id id)
{
	struct stack stack = profile_stack(&move->old, id);

	move->frames.len = 0;
	for (size_t i = 0; i < stack.depth; i++)
		VEC_PUSH(&move->frames,
			 profile_add_frame(move->profile,
					   profile_frame(&move->old, stack.frames[i])));
	stack.frames = move->frames.items;
	return profile_add_stack(move->profile, &stack);
}

static void move_stack_state(void *context, struct stack_state *seen)
{
	struct move *move = context;

	if (!seen->state)
		return;
	if (!seen->unread)
		VEC_PUSH(&move->raw_stacks, &seen->stack);
	if (seen->kernel_stack_plus_one)
		seen->kernel_stack_plus_one = move_stack(move, seen->kernel_stack_plus_one - 1) + 1;
}

void forget_unused(struct thread_table *table)
{
	struct profile *profile = table->profile;
	struct move move = { .profile = profile, .old = *profile };

	profile->frames = profile->stacks = profile->threads = (struct interner){ 0 };
	profile_add_thread(profile, &(struct thread){ 0 });
	VEC_FOR_EACH (thread, &table->threads) {
		move_stack_state(&move, &(*thread)->last_seen);
		timeline_visit_stacks(&(*thread)->timeline, move_stack_state, &move);
	}
	VEC_FOR_EACH (each, &table->collected.list) {
		move_stack_state(&move, &each->interval.seen);
		each->thread = profile_add_thread(profile, profile_thread(&move.old, each->thread));
	}
	VEC_FOR_EACH (program, &table->programs)
		program_forget_readings(*program);
	unwinder_forget(table->unwinder, move.raw_stacks.items, move.raw_stacks.len);

	interner_deinit(&move.old.frames);
	interner_deinit(&move.old.stacks);
	interner_deinit(&move.old.threads);
	VEC_FREE(&move.raw_stacks);
	VEC_FREE(&move.frames);
}
