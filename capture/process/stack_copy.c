#include "capture/process/stack_copy.h"

size_t copy_plan_size(const struct copy_plan *plan)
{
	return plan->limit * (1 + plan->other_count);
}

static struct memory_copy copy_stack(const struct process *process, uint64_t sp, size_t limit,
				     uint8_t *buffer)
{
	const struct region *region = space_region_at(&process->space, sp);
	/* The main thread's stack may have grown since the map was read. */
	uint64_t start = region ? MAX(sp - process->space.arch->red_zone, region->start) : sp;
	size_t len = region && start < region->end ? MIN(limit, region->end - start) : limit;

	return (struct memory_copy){ .addr = start,
				     .bytes = buffer,
				     .len = process_read(process, start, buffer, len) };
}

bool copy_stacks(const struct process *process, const struct copy_plan *plan, uint8_t *buffer,
		 struct snapshot *snap)
{
	snap->copy_count = 1 + plan->other_count;
	for (size_t i = 0; i < snap->copy_count; i++) {
		uint64_t sp =
			i ? plan->other_sps[i - 1] : snap->regs.values[process->space.arch->sp];

		snap->copies[i] = copy_stack(process, sp, plan->limit, buffer + i * plan->limit);
	}
	return snap->copies[0].len > 0;
}

bool copy_plan_widen(struct copy_plan *plan, const struct process *process,
		     const struct snapshot *snap, uint64_t last_sp)
{
	const struct region *region = space_region_at(&process->space, last_sp);

	for (size_t i = 0; i < snap->copy_count; i++) {
		const struct memory_copy *copy = &snap->copies[i];

		if (last_sp - copy->addr > copy->len)
			continue;
		if (copy->len < plan->limit || plan->limit >= MAX_COPY_LIMIT)
			return false;
		plan->limit *= 8;
		return true;
	}
	if (!region)
		return false;

	/* A large frame, or a signal handler's own stack, lies between. */
	const struct memory_copy *first = &snap->copies[0];

	if (region == space_region_at(&process->space, first->addr) && last_sp > first->addr &&
	    last_sp - first->addr < plan->limit * 8 && plan->limit < MAX_COPY_LIMIT) {
		plan->limit *= 8;
		return true;
	}
	if (plan->other_count == ARRAY_LEN(plan->other_sps))
		return false;
	plan->other_sps[plan->other_count++] = last_sp;
	return true;
}
