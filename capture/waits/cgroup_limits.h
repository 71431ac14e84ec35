/* Finds the cgroups, of version 1 or 2, that keep a process from running. */
#pragma once

#include "capture/process/inspector.h"
#include "samples/wait.h"

/*
 * Emits a wait for each thread of a frozen cgroup, a cause for each process that a CPU quota holds
 * back, and its coverage. The kernel only counts throttled periods, so where a quota has been hit
 * before and a thread wants a CPU, this watches the count for two periods, of 100 ms as a rule.
 */
void emit_cgroup_limits(const struct inspection *inspection, const struct fact_sink *to);
