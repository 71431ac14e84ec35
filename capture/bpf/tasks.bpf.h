/* Gives the ids of threads and processes as they are in our own pid namespace. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#ifdef LEAN

static __always_inline void learn_our_namespace(void)
{
}

static __always_inline __u32 current_tid(void)
{
	return bpf_get_current_pid_tgid();
}

static __always_inline __u32 current_pid(void)
{
	return bpf_get_current_pid_tgid() >> 32;
}

static __always_inline int is_last_to_exit(void)
{
	return 0;
}

#else

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct upid {
	int nr;
	void *ns;
};

struct pid {
	unsigned level;
	struct upid numbers[1];
};

struct signal_struct {
	struct {
		int counter;
	} live;
};

struct task_struct {
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
};
#pragma clang attribute pop

struct pid_namespace_of_ours {
	__u64 level;
	void *ns;
} ours SEC(".data.ours") = {};

static __always_inline struct task_struct *current_task(void)
{
	return (void *)bpf_get_current_task();
}

static __always_inline struct upid *number_at(struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* Runs in our own process. */
static __always_inline void learn_our_namespace(void)
{
	struct task_struct *task = current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	ours.level = BPF_CORE_READ(pid, level);

	struct upid *number = number_at(pid, ours.level);

	ours.ns = BPF_CORE_READ(number, ns);
}

/* 0 for a thread that our /proc does not show. */
static __always_inline __u32 tid_of(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number = number_at(pid, ours.level);

	return BPF_CORE_READ(pid, level) >= ours.level && BPF_CORE_READ(number, ns) == ours.ns
		       ? BPF_CORE_READ(number, nr)
		       : 0;
}

static __always_inline __u32 current_tid(void)
{
	return ours.level ? tid_of(current_task()) : (__u32)bpf_get_current_pid_tgid();
}

static __always_inline __u32 current_pid(void)
{
	if (!ours.level)
		return bpf_get_current_pid_tgid() >> 32;

	struct task_struct *task = current_task();

	return tid_of(BPF_CORE_READ(task, group_leader));
}

static __always_inline int is_last_to_exit(void)
{
	struct task_struct *task = current_task();

	return !BPF_CORE_READ(task, signal, live.counter);
}

#endif
