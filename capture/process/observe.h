/* The one way from a live thread to a sample, for snapshots and recordings alike. */
#pragma once

#include "capture/process/age.h"
#include "capture/process/thread_reader.h"

struct observe_options {
	enum stop_policy stop_policy;
	bool thread_details; /* names, and the states of sleepers, at one more file a thread */
	bool kernel_frames;
	struct age_reader *ages; /* borrowed; NULL if ages are not wanted. Needs thread_details. */
	/* A thread that it refuses is not read; `thread` is 0 if its name is not known yet. It may
	 * be NULL. */
	bool (*wants_thread)(void *context, thread_id thread, enum thread_state state);
	void *context;
};

enum observe_result {
	OBSERVED,	   /* `out` is filled, though it may hold an error in place of a stack */
	OBSERVE_UNWANTED,  /* wants_thread refused it */
	OBSERVE_UNCHANGED, /* it has not run since `*progress` was set */
};

/* Whether observe_thread() would read the thread that this describes. */
bool observe_wants(const struct process *process, const struct observe_options *options,
		   const struct task_summary *summary);

/*
 * Reads the thread's state and stack, and passes it through the reader's inspectors. All that is
 * said of a sleeper belongs to one and the same sleep. `progress` may be NULL; otherwise it is 0
 * at first, and is kept by the caller from one call to the next.
 */
enum observe_result observe_thread(struct thread_reader *reader, struct task_files *files,
				   const struct observe_options *options, uint64_t *progress,
				   struct observed_thread *out);
