#include "unwind/runtimes/python/merge.h"

/* Within so many bytes of its start, the evaluator may have half linked its frame. */
#define PROLOGUE_SIZE 320

static bool is_evaluator(const struct python_interpreter *python, const struct raw_frame *frame)
{
	uint64_t addr = lookup_addr(frame->addr, frame->flags & FRAME_INTERRUPTED);

	for (size_t i = 0; i < MAX_EVALUATOR_PARTS; i++)
		if (addr >= python->evaluator[i].start && addr < python->evaluator[i].end)
			return true;
	return false;
}

size_t python_count_calls(const struct python_interpreter *python, struct raw_stack native)
{
	size_t count = 0;

	for (size_t i = 0; i < native.depth; i++)
		count += is_evaluator(python, &native.frames[i]);
	return count;
}

/*
 * The calls are paired from the inside. That goes wrong only while the innermost is being entered
 * or left, which takes no system call and otherwise shows in the counts. They may differ for other
 * reasons: either stack can be cut short, and a greenlet lies on native frames that are not its
 * own.
 */
static bool calls_pair_up(const struct python_interpreter *python, const struct python_stack *stack,
			  bool is_in_system_call, struct raw_stack native)
{
	size_t count = python_count_calls(python, native);
	bool is_whole = native.end == STACK_COMPLETE;

	if (is_in_system_call)
		return count && (count >= stack->call_count || !is_whole);
	return is_whole && !stack->is_cut && count == stack->call_count &&
	       native.frames[0].addr - python->evaluator[0].start >= PROLOGUE_SIZE;
}

/* Other builds have the standard library's modules inside the interpreter. */
static bool is_own_code(const struct python_interpreter *python, const struct space *space,
			const struct raw_frame *frame)
{
	const struct region *region =
		space_region_at(space, lookup_addr(frame->addr, frame->flags & FRAME_INTERRUPTED));

	return region && region->binary &&
	       ((python->has_own_file && region->binary == python->binary) ||
		strstr(profile_text(space->profile, region->path), "/lib-dynload/"));
}

static struct raw_frame raw_frame_of(struct profile *profile, const struct python_stack *stack,
				     const struct python_frame *frame)
{
	return raw_frame_interpreted(
		profile_add_string(profile, python_stack_text(stack, frame->name)),
		profile_add_string(profile, python_stack_text(stack, frame->file)), frame->line);
}

bool python_merge(const struct python_interpreter *python, const struct python_stack *stack,
		  bool is_in_system_call, struct unwinder *unwinder, struct space *space,
		  raw_stack_id *native)
{
	struct raw_stack old = unwinder_raw_stack(unwinder, *native);
	struct raw_stack merged = { .end = old.end };
	uint32_t next = 0, call = 0;

	if (!calls_pair_up(python, stack, is_in_system_call, old))
		return false;

	AUTO_FREE struct raw_frame *frames = must_alloc(old.depth + stack->depth, sizeof(*frames));

	for (size_t i = 0; i < old.depth; i++) {
		frames[merged.depth] = old.frames[i];
		if (is_own_code(python, space, &old.frames[i]))
			frames[merged.depth].flags |= FRAME_OF_INTERPRETER;
		merged.depth++;
		if (!is_evaluator(python, &old.frames[i]))
			continue;
		for (; next < stack->depth && stack->frames[next].call == call; next++)
			frames[merged.depth++] =
				raw_frame_of(space->profile, stack, &stack->frames[next]);
		call++;
		if (stack->is_cut && next == stack->depth) {
			merged.end = STACK_DEPTH_LIMIT;
			break;
		}
	}
	merged.frames = frames;
	*native = unwinder_keep_stack(unwinder, space, merged);
	return true;
}
