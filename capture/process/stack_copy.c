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

static __u64 read_word(const void *process, __u64 addr)
{
	uint64_t word;

	return process_read(process, addr, &word, sizeof(word)) == sizeof(word) ? word : 0;
}

static struct memory_copy copy_goroutine(const struct process *process,
					 const struct copy_plan *plan, uint8_t *buffer,
					 struct snapshot *snap)
{
	snap->go = go_switch_read(&plan->go.offsets, plan->go.addr,
				  snap->regs.values[process->space.arch->sp], read_word, process);
	return (struct memory_copy){ .addr = snap->go.start,
				     .bytes = buffer,
				     .len = process_read(
					     process, snap->go.start, buffer,
					     MIN(plan->limit, snap->go.end - snap->go.start)) };
}

bool copy_plan_add_goroutine(struct copy_plan *plan, struct go_thread thread)
{
	if (!thread.addr || plan->other_count)
		return false;
	plan->go = thread;
	plan->other_count++;
	return true;
}

bool copy_stacks(const struct process *process, const struct copy_plan *plan, uint8_t *buffer,
		 struct snapshot *snap)
{
	snap->go = (struct go_switch){ 0 };
	snap->copy_count = 1 + plan->other_count;
	for (size_t i = 0; i < snap->copy_count; i++) {
		uint64_t sp =
			i ? plan->other_sps[i - 1] : snap->regs.values[process->space.arch->sp];
		uint8_t *part = buffer + i * plan->limit;

		snap->copies[i] = i == 1 && plan->go.addr
					  ? copy_goroutine(process, plan, part, snap)
					  : copy_stack(process, sp, plan->limit, part);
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
