#include "unwind/runtimes/python/threads.h"

#define MAX_INTERPRETERS 1024
#define MAX_THREAD_STATES 100000

/* Returns the state after it, or 0 at the end and if the state is not that interpreter's. */
static uint64_t read_state(const struct python_interpreter *python, struct python_memory *memory,
			   uint64_t interpreter, uint64_t state, struct python_thread *thread)
{
	const struct python_layout *layout = &python->layout;

	*thread = (struct python_thread){ 0 };
	if (!state || python_word(memory, state + layout->thread.interpreter) != interpreter)
		return 0;
	thread->state = state;
	thread->pthread = python_word(memory, state + layout->thread.pthread);
	if (layout->thread.tid)
		thread->tid = python_word(memory, state + layout->thread.tid);
	thread->gil = layout->runtime.gil
			      ? python->runtime + layout->runtime.gil
			      : python_word(memory, interpreter + layout->interpreter.gil_pointer);
	return python_word(memory, state + layout->thread.next);
}

/* Adds all states to `threads`, unless that is NULL. Returns the digest, or 0 if a list broke. */
static uint64_t read_lists(const struct python_interpreter *python, struct python_memory *memory,
			   struct python_threads *threads)
{
	const struct python_layout *layout = &python->layout;
	uint64_t digest = 1;
	struct python_thread thread;

	python_memory_begin(memory);

	uint64_t interpreter = python_word(memory, python->runtime + layout->runtime.interpreters);

	for (size_t i = 0; interpreter && i < MAX_INTERPRETERS; i++) {
		uint64_t state = python_word(memory, interpreter + layout->interpreter.threads);
		uint64_t next = read_state(python, memory, interpreter, state, &thread);

		digest = digest * 31 + next + hash_bytes(&thread, sizeof(thread));
		while (threads && state) {
			if (!thread.state || threads->list.len == MAX_THREAD_STATES)
				return 0;
			VEC_PUSH(&threads->list, thread);
			state = next;
			python_memory_begin(memory);
			next = read_state(python, memory, interpreter, state, &thread);
		}
		interpreter = python_word(memory, interpreter + layout->interpreter.next);
	}
	return memory->failed ? 0 : digest;
}

void python_threads_refresh(struct python_threads *threads, const struct python_interpreter *python,
			    struct python_memory *memory)
{
	enum { ATTEMPTS = 3 };

	if (threads->newest && threads->newest == read_lists(python, memory, NULL))
		return;
	threads->newest = 0;
	/* A thread that exits during the reading breaks the list. */
	for (int i = 0; i < ATTEMPTS && !threads->newest; i++) {
		threads->list.len = 0;
		threads->newest = read_lists(python, memory, threads);
	}
}
