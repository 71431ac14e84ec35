/* Snapshots of a live process: every thread's stack, with its name, state and system call. */
#pragma once

#include "capture/database/queries.h"
#include "capture/process/age.h"
#include "capture/process/thread_reader.h"
#include "capture/waits/waits.h"

struct live_options {
	enum stop_policy stop_policy;
	bool use_perf;	     /* for running threads that may not be stopped */
	bool thread_details; /* names, and the states of sleepers, at one more file a thread */
	bool kernel_frames;
	enum wait_interest waits;
	struct age_reader *ages; /* borrowed; NULL if ages are not wanted. Needs thread_details. */
	struct queries *queries; /* borrowed; NULL if they are not wanted */
	/* Threads that these refuse are not read. Either may be NULL. */
	bool (*wants_tid)(void *context, pid_t tid);
	bool (*wants_thread)(void *context, thread_id thread, enum thread_state state);
	void *context;
	const struct notices *notices;
};

struct live;

/* Touches no thread yet. Borrows the profile and the unwinder. */
int live_create(pid_t pid, struct profile *profile, struct unwinder *unwinder,
		const struct live_options *options, struct live **out, struct error *err);
/* Accepts NULL. */
void live_destroy(struct live *live);

/* Reads the threads, and adds what the stops cost. -ESRCH once the process has exited. */
int live_capture(struct live *live, struct stop_cost *cost, struct error *err);
/* Names the stacks of the last capture, and adds them with this time, and then the waits. */
void live_emit(struct live *live, int64_t time_ns, struct sink *sink);

/* For a sample, from what /proc says. */
enum thread_state thread_state_of_letter(char letter);
string_id add_syscall_name(struct profile *profile, long number);
