/*
 * Turns spans into weighted stacks. A span weighs the microseconds that it spent outside the spans
 * within it. Its name is the innermost frame; then comes its caller's stack, or else the spans
 * around it. Where there is no span at all, each instant is one sample. A zeroed one is empty.
 */
#pragma once

#include "base/time_queue.h"
#include "samples/sample.h"

struct span_stacks {
	struct time_queue queue;
	bool has_spans;
};

void span_stacks_deinit(struct span_stacks *s);
/* Ignores the other kinds of event. */
void span_stacks_add(struct span_stacks *s, const struct event *event);
/* Sets the profile's unit, and adds the samples. */
int span_stacks_drain(struct span_stacks *s, struct profile *profile, struct sink *sink,
		      struct error *err);

/* `name` as a frame, on top of the caller's stack if there is one. */
stack_id named_stack(struct profile *profile, string_id name, uint32_t caller_plus_one);
