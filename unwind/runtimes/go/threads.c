#include "unwind/runtimes/go/threads.h"

#include "unwind/runtimes/go/runtime.h"

#define MAX_THREADS 100000

void go_threads_deinit(struct go_threads *known)
{
	VEC_FREE(&known->stacks);
}

/* It is empty unless a thread's record is at `m`, to which its system goroutine points back. */
static struct go_system_stack stack_of(struct space *space, const struct go_offsets *at, uint64_t m)
{
	uint64_t system = go_word(space, m + at->m.system_goroutine);

	if (!m || go_word(space, system + at->g.thread) != m)
		return (struct go_system_stack){ 0 };
	return (struct go_system_stack){ .thread = m,
					 .low = go_word(space, system + at->g.stack_low),
					 .high = go_word(space, system + at->g.stack_high) };
}

/* The function that registers a new thread refers to the head of their list. */
static void list_threads(struct go_threads *known, struct space *space, const struct go_runtime *go)
{
	struct go_variables variables = { 0 };
	const struct go_offsets *at = &go->offsets;

	known->offsets = *at;
	go_add_variables(go, "runtime.mcommoninit", &variables);
	for (size_t i = 0; i < variables.count && !known->stacks.len; i++)
		for (struct go_system_stack stack =
			     stack_of(space, at, go_word(space, variables.addrs[i]));
		     stack.thread && known->stacks.len < MAX_THREADS;
		     stack = stack_of(space, at, go_word(space, stack.thread + at->m.next)))
			VEC_PUSH(&known->stacks, stack);
}

/* The lower bound of a stack that C has made is an estimate, and may reach into the next. */
static struct go_thread find_known(const struct go_threads *known, struct space *space, uint64_t sp)
{
	const struct go_system_stack *nearest = NULL;

	VEC_FOR_EACH (stack, &known->stacks)
		if (sp >= stack->low && sp < stack->high &&
		    (!nearest || stack->high < nearest->high))
			nearest = stack;
	if (!nearest || stack_of(space, &known->offsets, nearest->thread).high != nearest->high)
		return (struct go_thread){ 0 };
	return (struct go_thread){ .addr = nearest->thread, .offsets = known->offsets };
}

struct go_thread go_threads_find(struct go_threads *known, struct space *space, uint64_t pc,
				 uint64_t sp)
{
	struct go_thread thread = find_known(known, space, sp);
	struct go_runtime go;
	struct error ignored;

	if (thread.addr || go_runtime_init(&go, space_code_at(space, pc), &ignored) < 0)
		return thread;
	known->stacks.len = 0;
	list_threads(known, space, &go);
	return find_known(known, space, sp);
}
