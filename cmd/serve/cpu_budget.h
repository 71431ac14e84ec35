/*
 * Beside a busy server most of the cost is in reading sleeping threads, a few at each step. So
 * while the service takes more than its share of a core, its steps come later. That costs detail in
 * the stacks of brief sleeps, but no weight, and no sample of a running thread.
 */
#pragma once

#include "base/compiler.h"

struct cpu_budget {
	int64_t delay_ns; /* to add to each step */
	int64_t period_ns;
	int64_t since_ns, cpu_since_ns;
};

/* `now_ns` and `cpu_ns` are the monotonic clock and our CPU time. */
void cpu_budget_init(struct cpu_budget *cpu_budget, uint32_t hz, int64_t now_ns, int64_t cpu_ns);
void cpu_budget_update(struct cpu_budget *cpu_budget, int64_t now_ns, int64_t cpu_ns);
