/* Tells from a parked goroutine's frames which kind of lock or channel it waits for. */
#pragma once

#include "capture/process/inspector.h"
#include "samples/wait.h"

/* As in struct goroutine. */
struct go_awaited {
	uint64_t channel, semaphore;
};

/* Emits nothing for any other wait, such as a select. */
void go_wait_emit(const struct fact_sink *to, const struct observed_process *process,
		  const struct sample *sample, struct go_awaited awaited);
/* `why_not` is a clause, or NULL if the process's goroutines were read. */
void go_coverage_emit(const struct fact_sink *to, pid_t pid, const char *why_not);
