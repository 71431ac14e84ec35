/*
 * After a stop, the kernel resumes poll(), a relative sleep and a futex wait with a timeout through
 * restart_syscall(). A seccomp filter that does not list that call may kill the process for it.
 */
#pragma once

#include <linux/filter.h>

#include "capture/process/task.h"

/* Whether the thread has a filter, or it cannot be told. */
bool seccomp_has_filter(int tasks_fd, pid_t tid);
/* The same for all threads of a process: each has filters of its own. */
bool seccomp_any_has_filter(pid_t pid);
/* Whether we have the privilege that seccomp_judge_restart() needs. */
bool seccomp_may_read_filters(void);

enum filter_verdict { FILTER_UNKNOWN, FILTER_ALLOWS, FILTER_REFUSES };

/* What the filters of a thread that we hold stopped say to restart_syscall(). Allocates nothing. */
enum filter_verdict seccomp_judge_restart(pid_t tid);
/* The same for one filter. It is unknown if it depends on more than the call's number. */
enum filter_verdict seccomp_run_filter(const struct sock_filter *filter, size_t len);

enum call_resumption {
	RESUMES_AS_ITSELF,
	RESUMES_BY_RESTART,	 /* but to make it again from its start would do as well */
	RESUMES_BY_RESTART_ONLY, /* to make it again would start its timeout over */
};

enum call_resumption resumption_of(const struct task_syscall *call);
