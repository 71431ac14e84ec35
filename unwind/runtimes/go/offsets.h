/* Where Go's runtime keeps what is read of it. The BPF sampler includes this too. */
#pragma once

#include <linux/types.h>

/* Every field that is read lies within so many bytes of the start of its struct. */
#define GO_MAX_G_SIZE 512
#define GO_MAX_SUDOG_SIZE 128

/* The runtime calls a goroutine g, a thread m, and a place in a queue of waiters sudog. */
struct go_offsets {
	struct {
		__u16 stack_low, stack_high, thread, saved_sp, saved_pc;
		__u16 status, id, wait_reason, run_count, waiter;
	} g;
	struct {
		__u16 system_goroutine, goroutine, next, clock_sp;
	} m;
	struct {
		__u16 goroutine, left, right, next, element, channel;
	} sudog;
};
