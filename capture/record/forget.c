#include "capture/record/forget.h"

#include "samples/generation.h"

struct move {
	struct generation generation;
	VEC(raw_stack_id *) raw_stacks;
};

static void move_stack_state(void *context, struct stack_state *seen)
{
	struct move *move = context;

	if (!seen->state)
		return;
	generation_keep_string(&move->generation, seen->statement.query);
	if (!seen->unread)
		VEC_PUSH(&move->raw_stacks, &seen->stack);
	if (seen->kernel_stack_plus_one)
		seen->kernel_stack_plus_one =
			generation_keep_stack(&move->generation, seen->kernel_stack_plus_one - 1) +
			1;
}

void forget_unused(struct thread_table *table, struct sink *sink)
{
	struct move move = { 0 };

	generation_begin(&move.generation, table->profile, sink);
	VEC_FOR_EACH (thread, &table->threads) {
		generation_keep_string(&move.generation, (*thread)->name);
		generation_keep_string(&move.generation,
				       (*thread)->timeline.running_statement.state.query);
		move_stack_state(&move, &(*thread)->last_seen);
		timeline_visit_stacks(&(*thread)->timeline, move_stack_state, &move);
	}
	VEC_FOR_EACH (each, &table->collected.list) {
		move_stack_state(&move, &each->interval.seen);
		each->thread = generation_keep_thread(&move.generation, each->thread);
	}
	VEC_FOR_EACH (program, &table->programs)
		program_forget_readings(*program);
	unwinder_forget(table->unwinder, move.raw_stacks.items, move.raw_stacks.len);
	generation_end(&move.generation);
	VEC_FREE(&move.raw_stacks);
}
