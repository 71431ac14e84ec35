/* Who waits for whom among the threads of a Python process. */
#pragma once

#include "capture/process/inspector.h"
#include "unwind/runtimes/python/threads.h"

/* Stored, so never reworded. */
#define WAIT_KIND_RLOCK "Python RLock"

/* A thread of the process that has a state in the interpreter. */
struct python_party {
	pid_t tid;
	struct python_thread thread;
};

struct python_wait {
	pid_t pid;
	size_t waiter; /* an index into the process's threads */
	pid_t holder;  /* 0 if it is unknown */
	uint64_t lock;
	bool is_gil, is_deadlocked;
};

/* A zeroed one is empty. */
struct python_waits {
	VEC(struct python_party) parties; /* of the process that is being read */
	VEC(struct python_wait) list;
	VEC(pid_t) looked_at;
};

void python_waits_deinit(struct python_waits *waits);
/* Drops what an earlier reading of that process has left, as after an exec. */
void python_waits_begin(struct python_waits *waits, pid_t pid);
/* Call it right after the process's threads were read, and were added to `parties`. */
void python_waits_find(struct python_waits *waits, const struct observed_process *process,
		       const struct python_interpreter *python, struct python_memory *memory);
/* Emits all that was found, and forgets it. */
void python_waits_emit(struct python_waits *waits, const struct inspection *inspection,
		       struct sink *sink);
