/*
 * A running server never stops showing new stacks, threads and statements, so a source that runs
 * for hours begins a new generation of its profile's ids now and then:
 *
 *     generation_begin(), generation_keep_*()..., generation_end()
 *
 * Frames, stacks, threads and temporary strings are dropped, unless the source keeps them. Modules
 * and other strings stay as they are, because a program has only so many files and functions.
 */
#pragma once

#include "samples/sample.h"

struct generation {
	struct profile *profile;
	struct profile old; /* it owns only the tables that were taken from `profile` */
	VEC(frame_id) frames;
};

/* How many threads and temporary strings the profile holds. A source adds its count of stacks. */
size_t generation_size(const struct profile *profile);
/* Whether every sink of the chain can forget its ids. If not, no generation may begin. */
bool sink_can_forget_ids(const struct sink *sink);

/* Makes the chain forget its ids. Nothing may be added to it until generation_end(). */
void generation_begin(struct generation *generation, struct profile *profile, struct sink *sink);
/* These two return the id in the new generation. */
stack_id generation_keep_stack(struct generation *generation, stack_id id);
thread_id generation_keep_thread(struct generation *generation, thread_id id);
/* A string keeps its id. */
void generation_keep_string(struct generation *generation, string_id id);
void generation_end(struct generation *generation);
