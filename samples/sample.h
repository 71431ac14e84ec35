/* A sample is one thread's stack at one time. Every source pushes samples into a sink. */
#pragma once

#include "base/error.h"
#include "samples/profile.h"

/* The numbers, and the names that the functions below give them, are stored. Append only. */

enum thread_state {
	STATE_UNKNOWN = 0,
	STATE_RUNNING = 1,
	STATE_SLEEPING = 2,
	STATE_DISK = 3, /* uninterruptible sleep, D */
	STATE_STOPPED = 4,
	STATE_RUNNABLE = 5, /* waiting for a CPU; a snapshot cannot tell it from running */
};

enum capture_method {
	CAPTURE_IMPORTED = 0,
	CAPTURE_NO_STOP = 1, /* /proc, validated by the run count */
	CAPTURE_PTRACE = 2,
	CAPTURE_GDB = 3,
	CAPTURE_CORE = 4,
	CAPTURE_PERF = 5,
	CAPTURE_BPF = 6,
};

/* Any field but weight and stack may be unknown, and is then 0. */
struct sample {
	int64_t time_ns; /* see origin.time_base */
	uint64_t weight; /* in origin.unit */
	stack_id stack;
	thread_id thread;
	enum thread_state state;
	enum capture_method method;
	string_id syscall; /* the name of the system call that it sleeps in */
	uint32_t cpu_plus_one;
};

const char *thread_state_name(enum thread_state state);
bool thread_state_from_name(struct slice name, enum thread_state *state);
const char *capture_method_name(enum capture_method method);
bool capture_method_from_name(struct slice name, enum capture_method *method);

/* Embed one in a struct of your own, and get back to that with CONTAINER_OF. */
struct sink {
	/* `sample` is borrowed for the call. Its ids are those of the run's one profile. */
	void (*add)(struct sink *sink, const struct sample *sample);
	/*
	 * The samples added since the last call are one snapshot, taken at `time_ns` (0 if not
	 * known). A source that knows no snapshots never calls it. May be NULL.
	 */
	void (*end_snapshot)(struct sink *sink, int64_t time_ns);
};

static inline void sink_add(struct sink *sink, const struct sample *sample)
{
	sink->add(sink, sample);
}

static inline void sink_end_snapshot(struct sink *sink, int64_t time_ns)
{
	if (sink->end_snapshot)
		sink->end_snapshot(sink, time_ns);
}
