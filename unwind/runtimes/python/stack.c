#include "unwind/runtimes/python/stack.h"

#include "unwind/runtimes/python/lines.h"
#include "unwind/runtimes/python/objects.h"

#define MAX_TEXT_LEN KIB
/* In 3.14 the low bits of a frame's references say how they are counted. */
#define REFERENCE_MASK (~UINT64_C(3))

struct copier {
	struct python_stack *stack;
	const struct python_interpreter *python;
	const struct python_layout *layout;
	struct python_memory *memory;
	/* Recursion comes to the same few places again and again. */
	struct recent_place {
		uint64_t code;
		int64_t offset;
		struct python_frame frame;
	} recent[31];
};

static uint64_t innermost_frame(const struct python_layout *layout, struct python_memory *memory,
				uint64_t state)
{
	uint64_t frame = python_word(memory, state + layout->thread.frame);

	return layout->call.previous ? python_word(memory, frame + layout->call.frame) : frame;
}

bool python_thread_has_frames(const struct python_interpreter *python, struct python_memory *memory,
			      const struct python_thread *thread)
{
	const struct python_layout *layout = &python->layout;

	return python_word(memory, thread->state + layout->thread.pthread) == thread->pthread &&
	       innermost_frame(layout, memory, thread->state);
}

static struct python_text copy_string(struct copier *c, uint64_t object)
{
	struct python_stack *stack = c->stack;
	struct python_text text = { .start = stack->text_len };

	text.len = python_string(c->layout, c->memory, object, stack->text + text.start,
				 MIN(MAX_TEXT_LEN, sizeof(stack->text) - text.start));
	stack->text_len += text.len;
	return text;
}

/* In bytes. It is negative before the first instruction. */
static int64_t instruction_offset(struct copier *c, uint64_t frame, uint64_t code)
{
	const struct python_layout *layout = c->layout;
	uint64_t field = frame + layout->frame.instruction;

	if (layout->minor <= 10)
		return (int64_t)(int32_t)python_number(c->memory, field, 4) *
		       (layout->minor == 10 ? 2 : 1);

	int64_t offset =
		(int64_t)(python_word(c->memory, field) - code - layout->code.instructions);

	c->memory->failed |=
		offset < -2 || offset / 2 > (int64_t)python_word(c->memory, code + OBJECT_SIZE);
	return offset;
}

static struct python_frame describe(struct copier *c, uint64_t frame)
{
	const struct python_layout *layout = c->layout;
	uint64_t code = python_word(c->memory, frame + layout->frame.code) & REFERENCE_MASK;
	int64_t offset = instruction_offset(c, frame, code);
	struct recent_place *place = &c->recent[(code + (uint64_t)offset) % ARRAY_LEN(c->recent)];

	if (place->code == code && place->offset == offset)
		return place->frame;
	c->memory->failed |= python_word(c->memory, code + OBJECT_TYPE) != c->python->code_type;
	*place = (struct recent_place){ .code = code, .offset = offset };
	place->frame.name = copy_string(c, python_word(c->memory, code + layout->code.name));
	place->frame.file = copy_string(c, python_word(c->memory, code + layout->code.file));
	place->frame.line = python_line(layout, c->memory, code, offset);
	return place->frame;
}

/* From 3.13 the interpreter puts a frame of its own around a call of __init__. */
static bool is_trampoline(const struct python_stack *stack, const struct python_frame *frame)
{
	return slice_is(python_stack_text(stack, frame->file), "__init__") &&
	       slice_is(python_stack_text(stack, frame->name), "__init__");
}

/* The outermost frame of a threading.Thread is a method of that object. */
static void copy_thread_name(struct copier *c, uint64_t outermost)
{
	struct python_stack *stack = c->stack;
	const struct python_frame *frame = &stack->frames[stack->depth - 1];

	if (!slice_is(python_stack_text(stack, frame->name), "_bootstrap") ||
	    !slice_is(slice_basename(python_stack_text(stack, frame->file)), "threading.py"))
		return;

	uint64_t self =
		python_word(c->memory, outermost + c->layout->frame.locals) & REFERENCE_MASK;

	stack->thread_name = copy_string(c, python_attribute(c->layout, c->memory, self, "_name"));
}

/*
 * Up to 3.10 each frame that executes has a call of the evaluator to itself. One that does not is a
 * generator through which an exception is being thrown.
 */
static bool has_own_call(struct copier *c, uint64_t frame)
{
	uint64_t state = python_number(c->memory, frame + c->layout->frame.state, 1);

	return c->layout->minor == 9 ? state == 1 : c->layout->minor == 10 && state == 0;
}

/* From 3.12 each call of the evaluator begins with a frame that has no code of the program's. */
static bool is_entry_frame(struct copier *c, uint64_t frame)
{
	enum { FIRST_OWNER_OF_ENTRIES = 3 };

	return c->layout->minor >= 12 && python_number(c->memory, frame + c->layout->frame.state,
						       1) >= FIRST_OWNER_OF_ENTRIES;
}

/* In 3.11 each call has a record, which knows its innermost frame. The outermost has no frame. */
static void leave_finished_calls(struct copier *c, uint64_t *call, uint64_t next_frame)
{
	const struct python_layout *layout = c->layout;
	uint64_t caller;

	while ((caller = python_word(c->memory, *call + layout->call.previous)) &&
	       python_word(c->memory, caller + layout->call.frame) == next_frame &&
	       !c->memory->failed) {
		*call = caller;
		c->stack->call_count++;
	}
}

bool python_stack_copy(struct python_stack *stack, const struct python_interpreter *python,
		       struct python_memory *memory, const struct python_thread *thread)
{
	const struct python_layout *layout = &python->layout;
	struct copier c = { .stack = stack, .python = python, .layout = layout, .memory = memory };
	uint64_t frame = innermost_frame(layout, memory, thread->state), outermost = 0;
	uint64_t call = python_word(memory, thread->state + layout->thread.frame);

	memset(stack, 0, offsetof(struct python_stack, frames));
	while (frame && !memory->failed) {
		stack->is_cut = stack->depth == MAX_PYTHON_FRAMES ||
				stack->text_len + 2 * MAX_TEXT_LEN > sizeof(stack->text);
		if (stack->is_cut)
			return true;

		bool is_entry = is_entry_frame(&c, frame);
		struct python_frame *copy = &stack->frames[stack->depth];

		if (!is_entry) {
			*copy = describe(&c, frame);
			copy->call = stack->call_count;
			stack->depth += !is_trampoline(stack, copy);
			outermost = frame;
		}
		stack->call_count += is_entry || has_own_call(&c, frame);
		frame = python_word(memory, frame + layout->frame.previous);
		if (layout->minor == 11)
			leave_finished_calls(&c, &call, frame);
	}
	if (memory->failed || !stack->depth ||
	    stack->frames[stack->depth - 1].call >= stack->call_count)
		return false;
	copy_thread_name(&c, outermost);
	return true;
}
