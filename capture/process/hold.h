/*
 * The only code that stops a thread. It runs in the tracer process (tracer.h), and neither
 * allocates nor parses nor prints.
 */
#pragma once

#include "capture/process/inspector.h"
#include "capture/process/stack_copy.h"

/* Whether the thread's registers can make the kernel repeat a call in place of resuming it. */
#ifdef __x86_64__
#define HOLD_CAN_REPEAT_CALLS true
#else
#define HOLD_CAN_REPEAT_CALLS false
#endif

struct hold_request {
	pid_t tid;
	struct copy_plan plan;
	/* It was not seen in a call that a stop breaks, so any such call has only just begun. */
	bool repeat_broken_call;
	bool has_filter;	      /* of seccomp */
	struct inspector *inspectors; /* they existed when the tracer started */
};

struct hold_result {
	int error;		    /* 0 or a negative errno */
	bool still_traced;	    /* only the tracer's exit can release the thread */
	bool was_kept_from_restart; /* its call begins again, for the sake of its filter */
	int64_t held_ns;
	struct snapshot snap;
};

/* Stops the thread, copies its registers and stacks into `buffer`, and lets it go. */
void hold_thread(const struct process *process, const struct hold_request *request, uint8_t *buffer,
		 struct hold_result *result);
