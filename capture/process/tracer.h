/*
 * Threads are stopped by a forked process in a session of its own. Whatever happens to the main
 * process, Ctrl-Z and SIGSTOP included, the tracer finishes the hold that it has begun. And a
 * thread that will not stop can be released only by its tracer's exit, which this one can afford.
 */
#pragma once

#include "base/helper.h"
#include "capture/process/hold.h"

/* A zeroed one has no process yet. */
struct tracer {
	struct helper helper;
	const struct process *process;
	uint8_t *buffer; /* shared with it */
	size_t buffer_size;
};

/*
 * Starts the tracer if need be and has it hold one thread. The copies in result->snap last until
 * the next call. Returns result->error, which is -ETIMEDOUT if the thread did not stop in time.
 */
int tracer_hold(struct tracer *tracer, const struct process *process,
		const struct hold_request *request, struct hold_result *result);
/* Ends its process. Needed whenever the memory map was read again, of which it has a copy. */
void tracer_end(struct tracer *tracer);
