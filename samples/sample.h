/* A sample is one thread's stack at one time. Every source pushes samples into a sink. */
#pragma once

#include "base/error.h"
#include "samples/event.h"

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

enum sample_flag {
	SAMPLE_IN_TRANSACTION = 1, /* its connection is inside a transaction */
	SAMPLE_EARLIER_STACK =
		2, /* the stack is the last one that was sampled, not the present one */
	SAMPLE_ON_CHAIN =
		4, /* its process is no target, and was read because a target waits for it */
	/* Of a snapshot that a recording holds for its waits; no part of the recorded time. */
	SAMPLE_BESIDE_RECORDING = 8,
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
	uint32_t flags;
	string_id query; /* 0 for an idle connection */
	/* In a recording, the time from time_ns on that its whole weight stands for. */
	int64_t duration_ns;
	int64_t asleep_ns; /* how long the thread had not run, at time_ns */
	uint64_t connection_id;
	/* In a recording: PostgreSQL's wait event as TYPE:NAME, or the state in MySQL's process
	 * list. */
	string_id wait_event;
};

const char *weight_unit_name(enum weight_unit unit);
const char *thread_state_name(enum thread_state state);
bool thread_state_from_name(struct slice name, enum thread_state *state);
const char *capture_method_name(enum capture_method method);
bool capture_method_from_name(struct slice name, enum capture_method *method);

/*
 * Embed one in a struct of your own, and get back to that with CONTAINER_OF. Any operation may be
 * NULL. Sinks can be chained: each call then goes to one after the other.
 */
struct sink {
	/* `sample` is borrowed for the call. Its ids are those of the source's profile. */
	void (*add)(struct sink *sink, const struct sample *sample);
	/*
	 * The samples added since the last call are one snapshot, taken at `time_ns` (0 if not
	 * known). A source that knows no snapshots never calls it.
	 */
	void (*end_snapshot)(struct sink *sink, int64_t time_ns);
	/* `event` and its fields are borrowed for the call. */
	void (*add_event)(struct sink *sink, const struct event *event);
	/* A long-running source calls it often, so that a kill loses little. */
	void (*flush)(struct sink *sink);
	/*
	 * The profile is about to begin a new generation (samples/generation.h), so the sink must
	 * let go of its ids. A source begins none unless every sink of the chain has this.
	 */
	void (*forget_ids)(struct sink *sink);
	/* The input has ended, and the sink passes on what it has held back. */
	int (*finish)(struct sink *sink, struct error *err);

	struct sink *next;
	/* Its add, end_snapshot and add_event, where it has them, decide what `next` gets. */
	bool is_filter;
};

#define SINK_DELIVER(sink, operation, argument)                                                    \
	for (struct sink *to = (sink); to; to = to->operation && to->is_filter ? NULL : to->next)  \
		if (to->operation)                                                                 \
	to->operation(to, argument)

static inline void sink_add(struct sink *sink, const struct sample *sample)
{
	SINK_DELIVER(sink, add, sample);
}

static inline void sink_end_snapshot(struct sink *sink, int64_t time_ns)
{
	SINK_DELIVER(sink, end_snapshot, time_ns);
}

static inline void sink_add_event(struct sink *sink, const struct event *event)
{
	SINK_DELIVER(sink, add_event, event);
}

static inline void sink_flush(struct sink *sink)
{
	for (; sink; sink = sink->next)
		if (sink->flush)
			sink->flush(sink);
}

/* The forget_ids of a sink that keeps no id from one call to the next. */
static inline void sink_holds_no_ids(struct sink *sink)
{
}
