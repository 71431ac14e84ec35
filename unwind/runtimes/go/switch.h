/*
 * A Go thread leaves its goroutine's stack for its system stack to run the collector, C code and
 * the clock. This reads where it has left off. The BPF sampler includes it too.
 */
#pragma once

#include "unwind/runtimes/go/offsets.h"

/* A zeroed one stands for a thread of which nothing is known. */
struct go_switch {
	__u64 is_known;
	__u64 saved_sp; /* at the change to the system stack, or 0 */
	__u64 clock_sp; /* that of the clock's caller, or 0 */
	/* The part of the goroutine's stack that is to be copied too; it may be empty. */
	__u64 start, end;
};

/* Returns 0 for what cannot be read. */
typedef __u64 go_word_reader(const void *context, __u64 addr);

/* `m` may be any number. It is inlined, because BPF cannot call through a pointer. */
static inline __attribute__((always_inline)) struct go_switch
go_switch_read(const struct go_offsets *at, __u64 m, __u64 sp, go_word_reader *word,
	       const void *context)
{
	__u64 system = word(context, m + at->m.system_goroutine);
	__u64 goroutine = word(context, m + at->m.goroutine);
	struct go_switch found = { .is_known = m && word(context, system + at->g.thread) == m };

	if (!found.is_known)
		return found;
	found.clock_sp = word(context, m + at->m.clock_sp);
	if (!goroutine || sp < word(context, system + at->g.stack_low) ||
	    sp >= word(context, system + at->g.stack_high))
		return found;

	__u64 low = word(context, goroutine + at->g.stack_low);
	__u64 high = word(context, goroutine + at->g.stack_high);

	if (found.clock_sp > low && found.clock_sp < high)
		found.start = found.clock_sp - sizeof(__u64);
	else
		found.start = found.saved_sp = word(context, goroutine + at->g.saved_sp);
	found.end = found.start >= low && found.start < high ? high : found.start;
	return found;
}
