/*
 * Beside a busy server most of the cost is in the looks at sleepers, a few at each step. So while
 * the service takes more than its share of a core, its steps come later. That costs detail in the
 * stacks of brief sleeps, but no weight, and no sample of a running thread.
 */
#pragma once

#include "base/compiler.h"

struct thrift {
	int64_t delay_ns; /* to add to each step */
	int64_t period_ns;
	int64_t since_ns, cpu_since_ns;
};

/* `now_ns` and `cpu_ns` are the monotonic clock and our CPU time. */
void thrift_init(struct thrift *thrift, uint32_t hz, int64_t now_ns, int64_t cpu_ns);
void thrift_update(struct thrift *thrift, int64_t now_ns, int64_t cpu_ns);
