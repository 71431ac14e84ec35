/* What both BPF programs for locks use: system calls, the budget of records, and the totals. */
#pragma once

#include <linux/errno.h>
#include <linux/futex.h>
#include <stdbool.h>

#include "capture/bpf/locks/records.h"
#include "capture/bpf/maps.bpf.h"
#include "capture/bpf/tasks.bpf.h"
#include "capture/bpf/user_stack.bpf.h"

#include <bpf/bpf_tracing.h>

#define LOWEST_THRESHOLD_NS 8000
#define LOCK_PI2 13

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct task_struct___restart {
	struct {
		struct {
			__u32 *uaddr;
			__u32 val;
		} futex;
	} restart_block;
};

#ifdef __TARGET_ARCH_x86
struct pt_regs___kernel {
	unsigned long orig_ax, di, si, dx, sp;
};

#define SYSCALL_NUMBER(regs) ((regs)->orig_ax)
#define SYSCALL_ARG0(regs) ((regs)->di)
#define ARG0(regs) ((regs)->di)
#define ARG1(regs) ((regs)->si)
#define ARG2(regs) ((regs)->dx)
#define SYS_FUTEX 202
#define SYS_RESTART 219
#else
struct pt_regs___kernel {
	__u64 regs[31], sp, orig_x0;
	__s32 syscallno;
};

#define SYSCALL_NUMBER(frame) ((frame)->syscallno)
#define SYSCALL_ARG0(frame) ((frame)->orig_x0)
#define ARG0(frame) ((frame)->regs[0])
#define ARG1(frame) ((frame)->regs[1])
#define ARG2(frame) ((frame)->regs[2])
#define SYS_FUTEX 98
#define SYS_RESTART 128
#endif
#pragma clang attribute pop

/* NOLINTBEGIN(misc-definitions-in-headers): each program is one file */
/* The kernel lets no other program read a process's memory. */
char program_license[] SEC("license") = "Dual BSD/GPL";

struct lock_control control;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 32 << 20);
} ring SEC(".maps");

HASH_MAP(totals, struct totals_key, struct totals, 65536);
HASH_MAP(other_totals, struct totals_key, struct totals, 4096);
/* NOLINTEND(misc-definitions-in-headers) */

/* Attached to nothing: we run it ourselves, before the others. */
SEC("raw_tp")
int note_namespace(void *unused) /* NOLINT(misc-definitions-in-headers) */
{
	learn_our_namespace();
	return 0;
}

static __always_inline __u32 pid_of(struct task_struct *task)
{
	return tid_of(BPF_CORE_READ(task, group_leader));
}

static __always_inline void describe_current(struct lock_thread *thread)
{
	thread->pid = current_pid();
	thread->tid = current_tid();
	bpf_get_current_comm(thread->name, sizeof(thread->name));
}

/* After a stop, a timed wait goes on under another number, with its arguments still in place. */
static __always_inline bool is_futex_call(struct pt_regs___kernel *regs, long number)
{
	if (number != SYS_RESTART)
		return number == SYS_FUTEX;

	struct task_struct___restart *task = (void *)current_task();

	return (__u64)BPF_CORE_READ(task, restart_block.futex.uaddr) == SYSCALL_ARG0(regs) &&
	       BPF_CORE_READ(task, restart_block.futex.val) == (__u32)ARG2(regs);
}

static __always_inline bool is_futex_wait(__u32 op)
{
	__u32 command = op & FUTEX_CMD_MASK;

	return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
	       command == LOCK_PI2 || command == FUTEX_WAIT_REQUEUE_PI;
}

/* The CPUs race here, which only makes the budget a little less exact. */
static __always_inline __u64 current_threshold(__u64 now)
{
	if ((__s64)(now - control.window_start_ns) > BUDGET_WINDOW_NS) {
		if (control.window_count < control.budget / 2)
			control.threshold_ns /= 2;
		if (control.threshold_ns < LOWEST_THRESHOLD_NS)
			control.threshold_ns = 0;
		control.window_start_ns = now;
		control.window_count = 0;
	}
	return control.threshold_ns;
}

/* The sooner the budget is spent, the more the threshold rises. */
static __always_inline void spend_budget(__u64 now)
{
	if (++control.window_count <= control.budget)
		return;

	__u64 threshold = control.threshold_ns ? control.threshold_ns : LOWEST_THRESHOLD_NS;

	control.threshold_ns =
		threshold * (now - control.window_start_ns < BUDGET_WINDOW_NS / 4 ? 4 : 2);
	control.window_start_ns = now;
	control.window_count = 0;
}

/* Without branches, each of which would double the verifier's work. */
static __always_inline __u8 magnitude_of(__u64 ns)
{
	for (int shift = 1; shift < 64; shift *= 2)
		ns |= ns >> shift;
	ns -= (ns >> 1) & 0x5555555555555555;
	ns = (ns & 0x3333333333333333) + ((ns >> 2) & 0x3333333333333333);
	return (((ns + (ns >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101) >> 56;
}

static __always_inline struct totals *totals_in(void *table, struct totals_key *key, __u64 start_ns)
{
	struct totals *sums = bpf_map_lookup_elem(table, key);

	if (sums)
		return sums;

	struct totals fresh = { .first_start_ns = start_ns };

	describe_current(&fresh.first_thread);
	map_put(table, key, &fresh, BPF_NOEXIST);
	return bpf_map_lookup_elem(table, key);
}

static __always_inline void add_up(struct totals_key *key, __u64 start_ns, __u64 duration_ns)
{
	key->pid = current_pid();
	key->epoch = control.epoch;
	key->magnitude = magnitude_of(duration_ns);

	struct totals *sums = totals_in(&totals, key, start_ns);

	if (!sums) {
		key->lock = 0;
		sums = totals_in(&other_totals, key, start_ns);
	}
	if (!sums) {
		__sync_fetch_and_add(&control.lost, 1);
		return;
	}
	__sync_fetch_and_add(&sums->count, 1);
	__sync_fetch_and_add(&sums->total_ns, duration_ns);
	if (duration_ns > sums->longest_ns)
		sums->longest_ns = duration_ns;
}
