/* Puts a thread's Python frames into its native stack, each after the evaluator that runs it. */
#pragma once

#include "unwind/runtimes/python/stack.h"
#include "unwind/unwinder.h"

/* How many calls of the evaluator a native stack has. */
size_t python_count_calls(const struct python_interpreter *python, struct raw_stack native);

/*
 * Both stacks must be of one instant; `is_in_system_call` says that the thread slept in one.
 * Returns false, and leaves `*native` as it is, if they do not fit together in one certain way.
 */
bool python_merge(const struct python_interpreter *python, const struct python_stack *stack,
		  bool is_in_system_call, struct unwinder *unwinder, struct space *space,
		  raw_stack_id *native);
