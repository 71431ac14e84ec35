/* The task scanner that a BPF iterator makes possible, from Linux 6.1. */
#pragma once

#include "base/error.h"
#include "capture/process/task_scanner.h"

/*
 * It is loaded only when it is needed. If that fails, `notices` is told why, but only under
 * STACKPMP_BPF_LOG: what the readers then lose, they report themselves.
 */
struct task_scanner *task_iterator_create(const struct notices *notices);
