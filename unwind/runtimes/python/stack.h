/*
 * Copies a thread's Python frames, with their names and lines: once the thread runs on, its code
 * may be freed. Nothing here allocates.
 */
#pragma once

#include "unwind/runtimes/python/threads.h"

#define MAX_PYTHON_FRAMES 8192

/* A run in python_stack.text. */
struct python_text {
	uint32_t start, len;
};

struct python_frame {
	struct python_text name, file;
	uint32_t line;
	uint32_t call; /* which call of the evaluator runs it; the innermost is 0 */
};

struct python_stack {
	uint32_t depth, call_count;
	bool is_cut;			/* there are more frames further out */
	struct python_text thread_name; /* empty unless the module `threading` started it */
	uint32_t text_len;
	struct python_frame frames[MAX_PYTHON_FRAMES]; /* innermost first */
	char text[512 * KIB];
};

/* Whether the state is still that thread's, and the thread runs Python code with it. */
bool python_thread_has_frames(const struct python_interpreter *python, struct python_memory *memory,
			      const struct python_thread *thread);
/* The thread must not run meanwhile. False if its frames make no sense. */
bool python_stack_copy(struct python_stack *stack, const struct python_interpreter *python,
		       struct python_memory *memory, const struct python_thread *thread);

static inline struct slice python_stack_text(const struct python_stack *stack,
					     struct python_text text)
{
	return (struct slice){ .ptr = stack->text + text.start, .len = text.len };
}
