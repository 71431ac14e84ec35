/*
 * Times every futex wait of the targets. The scheduler says which thread woke which, so a wait is
 * never matched with a release by guesswork. Whether it gets stacks is decided at that release,
 * when its length is known and the releasing thread's stack is still there.
 */
#include "capture/bpf/locks/common.bpf.h"

struct lock_address {
	__u64 addr;
	__u32 pid, is_too_fast;
};

HASH_MAP(targets, __u32, __u8, 16384);
HASH_MAP(threads, __u32, struct futex_state, 65536);
HASH_MAP(sampled_locks, struct lock_address, __u8, 8192);

static __always_inline bool is_target(__u32 pid)
{
	return bpf_map_lookup_elem(&targets, &pid);
}

/* Unless it is about to begin one, a thread without a state is in a wait older than the watch. */
static __always_inline struct futex_state *state_of(__u32 pid, __u32 tid, __u64 earlier_wait_addr)
{
	struct futex_state *state = bpf_map_lookup_elem(&threads, &tid);

	if (state)
		return state;

	struct futex_state fresh = { .wait_addr = earlier_wait_addr,
				     .start_ns = control.start_ns,
				     .pid = pid,
				     .began_earlier = true };

	if (map_put(&threads, &tid, &fresh, BPF_NOEXIST) == -E2BIG)
		__sync_fetch_and_add(&control.lost, 1);
	return bpf_map_lookup_elem(&threads, &tid);
}

static __always_inline __u64 end_of_wait(__u64 now)
{
	return now < control.end_ns ? now : control.end_ns;
}

/* Only a stack tells what kind of lock it is, and whether waiting for it is idleness. */
static __always_inline bool is_first_of_lock(const struct futex_state *wait)
{
	struct lock_address lock = { .addr = wait->wait_addr,
				     .pid = wait->pid,
				     .is_too_fast = wait->is_too_fast };
	__u8 yes = true;

	return !bpf_map_lookup_elem(&sampled_locks, &lock) &&
	       map_put(&sampled_locks, &lock, &yes, BPF_NOEXIST) == 0;
}

/* A wait's chance of a record is its share of the threshold, so each microsecond has the same. */
static __always_inline void choose(struct futex_state *wait, __u64 now)
{
	__u64 duration = end_of_wait(now) - wait->start_ns, threshold = current_threshold(now);
	__u64 dice = (__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();

	wait->unsampled_ns = 0;
	wait->choice = CHOICE_RECORD;
	wait->is_too_fast = duration < control.shortest_ns;
	if (is_first_of_lock(wait))
		return;
	if (!wait->is_too_fast && (duration >= threshold || dice % threshold < duration)) {
		wait->unsampled_ns = duration < threshold ? threshold - duration : 0;
		spend_budget(now);
	} else {
		wait->choice = CHOICE_ADD_UP;
	}
}

SEC("tp_btf/sys_enter")
int BPF_PROG(enter_futex, struct pt_regs___kernel *regs, long number)
{
	if (!is_futex_call(regs, number) || !control.start_ns)
		return 0;

	__u32 pid = current_pid();
	struct futex_state *state = is_target(pid) ? state_of(pid, current_tid(), 0) : NULL;

	if (!state)
		return 0;
	*state = (struct futex_state){ .pid = pid };
	if (is_futex_wait(ARG1(regs))) {
		state->start_ns = bpf_ktime_get_ns();
		state->wait_addr = state->start_ns < control.end_ns ? SYSCALL_ARG0(regs) : 0;
	} else {
		state->wake_addr = SYSCALL_ARG0(regs);
		state->wake_regs = (__u64)regs;
	}
	return 0;
}

static __always_inline void submit_release(struct release_record *record, __u64 type,
					   __u32 waiter_tid, __u64 now)
{
	record->head.type = type;
	describe_current(&record->head.thread);
	record->time_ns = now;
	record->waiter_tid = waiter_tid;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

static __always_inline bool send_release(struct futex_state *waker, __u32 waiter_tid, __u64 now)
{
	struct release_record *record;

	if (waker->sent_release) {
		if ((record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0))) {
			submit_release(record, RECORD_SAME_RELEASE, waiter_tid, now);
			return true;
		}
	} else if ((record =
			    user_stack_reserve(&ring, sizeof(*record), (void *)waker->wake_regs))) {
		submit_release(record, RECORD_RELEASE, waiter_tid, now);
		waker->sent_release = true;
		return true;
	}
	__sync_fetch_and_add(&control.lost_stacks, 1);
	return false;
}

/* An interrupt wakes threads in the name of whichever runs, so the addresses must agree. */
SEC("tp_btf/sched_waking")
int BPF_PROG(wake_thread, struct task_struct *task)
{
	__u32 waker_tid = current_tid();
	struct futex_state *waker = bpf_map_lookup_elem(&threads, &waker_tid);

	if (!waker || !waker->wake_addr || !control.start_ns)
		return 0;

	__u32 pid = pid_of(task), tid = tid_of(task);
	struct futex_state *wait = is_target(pid) ? state_of(pid, tid, waker->wake_addr) : NULL;

	if (!wait || wait->wait_addr != waker->wake_addr || wait->choice != CHOICE_OPEN)
		return 0;

	__u64 now = bpf_ktime_get_ns();

	choose(wait, now);
	if (wait->choice == CHOICE_RECORD && !wait->is_too_fast)
		wait->was_released = send_release(waker, tid, now);
	return 0;
}

static __always_inline bool send_wait(const struct futex_state *wait, struct pt_regs___kernel *regs,
				      __u64 end_ns)
{
	struct wait_record *record = user_stack_reserve(&ring, sizeof(*record), regs);

	if (!record) {
		__sync_fetch_and_add(&control.lost_stacks, 1);
		return false;
	}
	record->head.type = RECORD_WAIT;
	describe_current(&record->head.thread);
	record->addr = wait->wait_addr;
	record->start_ns = wait->start_ns;
	record->end_ns = end_ns;
	record->unsampled_ns = wait->unsampled_ns;
	record->op = ARG1(regs);
	record->expected = ARG2(regs);
	record->began_earlier = wait->began_earlier;
	record->was_released = wait->was_released;
	record->is_too_fast = wait->is_too_fast;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

static __always_inline void end_wait(struct futex_state *wait, struct pt_regs___kernel *regs,
				     long result)
{
	__u64 now = bpf_ktime_get_ns(), end_ns = end_of_wait(now);

	wait->was_released &= result == 0 && wait->wait_addr == SYSCALL_ARG0(regs);
	wait->wait_addr = SYSCALL_ARG0(regs);
	if (wait->choice == CHOICE_OPEN)
		choose(wait, now);
	if (wait->choice == CHOICE_RECORD && send_wait(wait, regs, end_ns))
		return;

	struct totals_key key = { .lock = wait->wait_addr, .is_too_fast = wait->is_too_fast };

	add_up(&key, wait->start_ns, end_ns - wait->start_ns);
}

SEC("tp_btf/sys_exit")
int BPF_PROG(leave_futex, struct pt_regs___kernel *regs, long result)
{
	if (!is_futex_call(regs, SYSCALL_NUMBER(regs)) || !control.start_ns)
		return 0;

	__u32 pid = current_pid();
	__u64 addr = is_futex_wait(ARG1(regs)) ? SYSCALL_ARG0(regs) : 0;
	struct futex_state *state = is_target(pid) ? state_of(pid, current_tid(), addr) : NULL;

	if (!state)
		return 0;
	/* With these results the thread never slept. */
	if (addr && state->wait_addr && result != -EAGAIN && result != -EINVAL && result != -EFAULT)
		end_wait(state, regs, result);
	state->wait_addr = state->wake_addr = 0;
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(follow_child, struct task_struct *parent, struct task_struct *child)
{
	__u32 pid = pid_of(child);
	__u8 yes = true;

	if (is_target(pid_of(parent)) && map_put(&targets, &pid, &yes, BPF_ANY) < 0)
		__sync_fetch_and_add(&control.lost, 1);
	return 0;
}

/* After the end, the states tell user code which waits have been sent. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(forget_thread, struct task_struct *task)
{
	__u32 pid = pid_of(task), tid = tid_of(task);

	if (!is_target(pid) || bpf_ktime_get_ns() >= control.end_ns)
		return 0;
	map_remove(&threads, &tid);
	if (BPF_CORE_READ(task, signal, live.counter) == 0)
		map_remove(&targets, &pid);
	return 0;
}
