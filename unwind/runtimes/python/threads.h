/* Lists an interpreter's thread states. A thread has one for each subinterpreter that it uses. */
#pragma once

#include "unwind/runtimes/python/interpreter.h"
#include "unwind/runtimes/python/memory.h"

struct python_thread {
	uint64_t state;
	uint64_t pthread; /* as pthread_self() gives it */
	uint64_t tid;	  /* in the process's own pid namespace; 0 before 3.11 */
	uint64_t gil;
};

/* A zeroed one is empty. */
struct python_threads {
	VEC(struct python_thread) list;
	uint64_t newest; /* a digest of each interpreter's newest state; 0 has all read again */
};

/*
 * Reads the list again if a state has been added since the last call. The process runs on, so an
 * entry may be one that has been freed.
 */
void python_threads_refresh(struct python_threads *threads, const struct python_interpreter *python,
			    struct python_memory *memory);
