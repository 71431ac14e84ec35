/* Finds the runtime's record of a thread from a place on its system stack. */
#pragma once

#include "unwind/runtimes/go/switch.h"
#include "unwind/space.h"

/* A zeroed one stands for none. */
struct go_thread {
	uint64_t addr;
	struct go_offsets offsets;
};

/* Those that were found last. A zeroed one is empty. */
struct go_threads {
	struct go_offsets offsets;
	VEC(struct go_system_stack) stacks;
};

struct go_system_stack {
	uint64_t thread, low, high;
};

void go_threads_deinit(struct go_threads *known);
/* `pc` is in the runtime's code. The list is read again unless `sp` is on a known stack. */
struct go_thread go_threads_find(struct go_threads *known, struct space *space, uint64_t pc,
				 uint64_t sp);
