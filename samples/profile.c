#include "samples/profile.h"

#include <sys/utsname.h>

/* A stack is interned as its end, its reason, and then its frames. */
#define STACK_HEADER_WORDS 2

static const char *const stack_end_names[] = {
	[STACK_COMPLETE] = "complete",
	[STACK_UNREAD] = "unread",
	[STACK_TRUNCATED] = "cut short in the dump",
	[STACK_NO_RULE] = "no unwind information",
	[STACK_UNKNOWN_REG] = "a needed register was not captured",
	[STACK_PAST_COPY] = "beyond the copied stack",
	[STACK_NO_PROGRESS] = "the walk made no progress",
	[STACK_DEPTH_LIMIT] = "too deep",
	[STACK_BAD_ADDRESS] = "a return address is in no code",
};

void profile_init(struct profile *p)
{
	*p = (struct profile){ 0 };
	profile_add_text(p, "");
	profile_add_module(p, &(struct module){ 0 });
	profile_add_thread(p, &(struct thread){ 0 });
}

void profile_deinit(struct profile *p)
{
	interner_deinit(&p->strings);
	interner_deinit(&p->modules);
	interner_deinit(&p->frames);
	interner_deinit(&p->stacks);
	interner_deinit(&p->threads);
	VEC_FREE(&p->scratch);
}

void profile_set_live_origin(struct profile *p)
{
	struct utsname system;

	p->origin.host = uname(&system) == 0 ? profile_add_text(p, system.nodename) : 0;
	p->origin.time_base = TIME_EPOCH;
}

string_id profile_add_string(struct profile *p, struct slice text)
{
	return intern(&p->strings, text.ptr, text.len);
}

module_id profile_add_module(struct profile *p, const struct module *module)
{
	return intern(&p->modules, module, sizeof(*module));
}

frame_id profile_add_frame(struct profile *p, const struct frame *frame)
{
	return intern(&p->frames, frame, sizeof(*frame));
}

thread_id profile_add_thread(struct profile *p, const struct thread *thread)
{
	return intern(&p->threads, thread, sizeof(*thread));
}

stack_id profile_add_stack(struct profile *p, const struct stack *stack)
{
	size_t words = STACK_HEADER_WORDS + (size_t)stack->depth;

	VEC_RESERVE(&p->scratch, words);
	p->scratch.items[0] = stack->end;
	p->scratch.items[1] = stack->reason;
	if (stack->depth)
		memcpy(p->scratch.items + STACK_HEADER_WORDS, stack->frames,
		       stack->depth * sizeof(frame_id));
	return intern(&p->stacks, p->scratch.items, words * sizeof(uint32_t));
}

stack_id profile_add_unread_stack(struct profile *p, const char *reason)
{
	struct stack stack = { .end = STACK_UNREAD, .reason = profile_add_text(p, reason) };

	return profile_add_stack(p, &stack);
}

struct stack profile_stack(const struct profile *p, stack_id id)
{
	struct slice bytes = interned(&p->stacks, id);
	const uint32_t *words = (const void *)bytes.ptr;

	return (struct stack){
		.end = words[0],
		.reason = words[1],
		.frames = words + STACK_HEADER_WORDS,
		.depth = bytes.len / sizeof(uint32_t) - STACK_HEADER_WORDS,
	};
}

const char *stack_end_name(enum stack_end end)
{
	return (size_t)end < ARRAY_LEN(stack_end_names) ? stack_end_names[end] : "unknown";
}

bool stack_end_from_name(struct slice name, enum stack_end *end)
{
	for (size_t i = 0; i < ARRAY_LEN(stack_end_names); i++) {
		if (slice_is(name, stack_end_names[i])) {
			*end = i;
			return true;
		}
	}
	return false;
}
