/* The words that every report of locks uses for a lock, a thread and a stack. */
#pragma once

#include "base/buf.h"
#include "samples/label.h"
#include "samples/sample.h"
#include "summarize/rules/rules.h"

/* "mutex LOCK_open", or "mutex 0x7f3a5c001230". */
void add_lock_name(struct buf *out, const struct profile *p, const struct event *event);
/* "thread 4711", and its name in quotes if that is not the process's. */
void add_thread_name(struct buf *out, const struct profile *p, thread_id id);
/* Frames from the innermost outward, joined by " < ", without wrappers and start-up frames. */
void add_call_site(struct buf *out, struct labeler *labeler, struct rules *rules, stack_id stack);
/* The same for a stack that was taken as it locked or unlocked: without those functions, too. */
void add_caller_of_libc(struct buf *out, struct labeler *labeler, struct rules *rules,
			stack_id stack);
