/*
 * Samples the targets from one clock on each CPU, and adds up their context switches. Every program
 * begins by asking whether its thread is a target's, so nothing of another process is sent.
 *
 * A switch sends the thread's account only if none was sent for a period. The reader asks for the
 * account of a thread that has gone quiet since.
 */
#include <linux/errno.h>
#include <stdbool.h>

#include "capture/bpf/maps.bpf.h"
#include "capture/bpf/sampling/mapping.bpf.h"
#include "capture/bpf/sampling/statement.bpf.h"
#include "capture/bpf/user_stack.bpf.h"

#include <bpf/bpf_tracing.h>

#define PID_LIMIT (4 << 20)
#define PF_EXITING 4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct task_struct___sched {
	unsigned __state; /* NOLINT(bugprone-reserved-identifier) */
	unsigned flags;
	unsigned in_execve : 1;
	int pid, tgid;
};
#pragma clang attribute pop

struct followed_thread {
	__u64 due_ns; /* a switch sends the account from then on */
	struct stay_account account;
	__u64 sent_stay;
	__u32 pid, tid;
	bool was_sampled;
};

/* The kernel lets no other program read a process's memory. */
char program_license[] SEC("license") = "Dual BSD/GPL";

const volatile struct sampling_settings settings SEC(".rodata.settings") = {};

MAP(control_page, BPF_MAP_TYPE_ARRAY, __u32, struct sampling_control, 1, BPF_F_MMAPABLE);
/* A bit for each pid, since every switch on the host looks here. */
MAP(target_bits, BPF_MAP_TYPE_ARRAY, __u32, __u64, PID_LIMIT / 64, 0);
/* By pid. An entry that outlives its program leads to nothing that is taken for a thread. */
MAP(go_programs, BPF_MAP_TYPE_LRU_HASH, __u32, struct go_places, 1024, 0);
/* By the kernel's own id of the thread. The reader sets the sizes of these two. */
HASH_MAP(threads, __u32, struct followed_thread, 1);
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

static __always_inline struct sampling_control *control(void)
{
	return bpf_map_lookup_elem(&control_page, &(__u32){ 0 });
}

static __always_inline void count_loss(void)
{
	struct sampling_control *shared = control();

	if (shared)
		__sync_fetch_and_add(&shared->lost, 1);
}

static __always_inline __u32 thread_id_of(struct task_struct___sched *task)
{
	return ours.level ? tid_of((void *)task) : (__u32)task->pid;
}

static __always_inline __u32 process_id_of(struct task_struct___sched *task)
{
	struct task_struct *same = (void *)task;

	return ours.level ? tid_of(BPF_CORE_READ(same, group_leader)) : (__u32)task->tgid;
}

static __always_inline bool is_target(__u32 pid)
{
	__u64 *word = bpf_map_lookup_elem(&target_bits, &(__u32){ pid / 64 });

	return word && *word >> pid % 64 & 1;
}

static __always_inline void set_target(__u32 pid, bool is_one)
{
	__u64 *word = bpf_map_lookup_elem(&target_bits, &(__u32){ pid / 64 });

	if (word && is_one && pid)
		__sync_fetch_and_or(word, 1ULL << pid % 64);
	else if (word)
		__sync_fetch_and_and(word, ~(1ULL << pid % 64));
}

static __always_inline struct followed_thread *find_thread(struct task_struct___sched *task)
{
	return bpf_map_lookup_elem(&threads, &(__u32){ task->pid });
}

static __always_inline struct followed_thread *add_thread(struct task_struct___sched *task,
							  __u64 stay)
{
	struct followed_thread fresh = { .account = { .stay = stay,
						      .previous_stay = stay,
						      .opened_ns = STAY_START_NS(stay),
						      .cpu = bpf_get_smp_processor_id(),
						      .key = task->pid },
					 .pid = process_id_of(task),
					 .tid = thread_id_of(task) };
	struct sampling_control *shared = control();

	/* Nothing would remove it. */
	if (task->flags & PF_EXITING)
		return NULL;
	if (map_put(&threads, &fresh.account.key, &fresh, BPF_ANY) == -E2BIG && shared)
		__sync_fetch_and_add(&shared->unaccounted, 1);
	return find_thread(task);
}

static __always_inline struct followed_thread *running_thread(struct task_struct___sched *task)
{
	if (!is_target(process_id_of(task)))
		return NULL;
	return find_thread(task) ?: add_thread(task, STAY(bpf_ktime_get_ns(), STAY_ON_CPU));
}

static __always_inline void submit(struct sampling_head *head, enum sampling_record_kind kind,
				   struct followed_thread *thread)
{
	head->kind = kind;
	head->cpu = bpf_get_smp_processor_id();
	head->pid = thread->pid;
	head->tid = thread->tid;
	head->account = thread->account;
	head->time_ns = bpf_ktime_get_ns();
	thread->sent_stay = head->account.stay;
	bpf_ringbuf_submit(head, BPF_RB_NO_WAKEUP);
}

/* The verifier wants a reservation tested at once and only once: see user_stack.bpf.h. */
#define RESERVE_OR_RETURN(record, result)                                                          \
	do {                                                                                       \
		(record) = bpf_ringbuf_reserve(&ring, sizeof(*(record)), 0);                       \
		if (!(record)) {                                                                   \
			count_loss();                                                              \
			return result;                                                             \
		}                                                                                  \
	} while (0)

static __always_inline bool send_head(enum sampling_record_kind kind,
				      struct followed_thread *thread)
{
	struct sampling_head *head;

	RESERVE_OR_RETURN(head, false);
	submit(head, kind, thread);
	return true;
}

static __always_inline __u64 read_user_word(const void *unused, __u64 addr)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)addr);
	return word;
}

static __always_inline bool send_goroutine(struct followed_thread *thread, __u64 addr, __u64 len)
{
	struct sampling_head *head =
		len <= 2 * USER_STACK_PAGE
			? user_stack_reserve_pages(&ring, sizeof(*head), addr, len, 3)
			: user_stack_reserve_pages(&ring, sizeof(*head), addr, len, 16);

	if (!head)
		return false;
	submit(head, SAMPLING_GOROUTINE, thread);
	return true;
}

/* For a thread of a Go program: sends the stack that it has left, if it has. */
static __always_inline struct go_switch follow_go_switch(struct followed_thread *thread,
							 const void *regs)
{
	const struct go_places *places = bpf_map_lookup_elem(&go_programs, &(__u32){ thread->pid });
	struct go_switch found = { 0 };

	if (!places)
		return found;

	__u64 g = read_user_word(NULL, current_thread_pointer() + places->goroutine_slot);

	found = go_switch_read(&places->offsets, read_user_word(NULL, g + places->offsets.g.thread),
			       user_stack_pointer(regs), read_user_word, NULL);
	if (found.end > found.start &&
	    !send_goroutine(thread, found.start, found.end - found.start))
		found.end = found.start;
	return found;
}

/* Of the current thread. `tick` is the context of a clock's interrupt. */
static __always_inline void send_sample(struct followed_thread *thread,
					enum sampling_record_kind kind, void *tick)
{
	const struct sampling_control *shared = control();
	const void *regs = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	__u32 stack_offset = sizeof(struct sample_record) + settings.statement_size;
	const struct go_switch go = follow_go_switch(thread, regs);
	struct sample_record *record = user_stack_reserve(&ring, stack_offset, regs);

	if (!record) {
		count_loss();
		return;
	}
	record->head.stack_offset = stack_offset;
	record->go = go;
	if (settings.statement_size && shared)
		copy_statement(&shared->statement, (void *)(record + 1));
	record->kernel_depth = 0;
	if (kind == SAMPLING_TICK && shared && shared->wants_kernel_frames) {
		long size =
			bpf_get_stack(tick, record->kernel_addrs, sizeof(record->kernel_addrs), 0);

		record->kernel_depth = size > 0 ? size / sizeof(__u64) : 0;
	}
	thread->was_sampled = true;
	submit(&record->head, kind, thread);
}

SEC("perf_event")
int sample_on_tick(void *context)
{
	struct followed_thread *thread = running_thread((void *)bpf_get_current_task_btf());

	if (thread)
		send_sample(thread, SAMPLING_TICK, context);
	return 0;
}

static __always_inline void end_stay(struct stay_account *account, __u64 next_stay)
{
	__u64 stay = account->stay, length_ns = STAY_START_NS(next_stay) - STAY_START_NS(stay);
	__u64 index = STAY_KIND(stay);

	if (index == STAY_ASLEEP)
		index += rank_of_sleep((long long)length_ns);
	/* The barrier keeps the check, which the verifier must see on this very register. */
	asm volatile("" : "+r"(index));
	account->previous_stay = stay;
	if (index < STAY_TOTALS)
		account->total_ns[index] += length_ns;
	account->stay = next_stay;
	account->cpu = bpf_get_smp_processor_id();
}

static __always_inline struct followed_thread *begin_stay(struct task_struct___sched *task,
							  __u64 stay)
{
	struct followed_thread *thread = find_thread(task);

	if (thread)
		end_stay(&thread->account, stay);
	else if (!(thread = add_thread(task, stay)))
		return NULL;
	if (stay < thread->due_ns)
		return thread;

	struct sampling_control *shared = control();

	if (shared && send_head(SAMPLING_ACCOUNT, thread))
		thread->due_ns = stay + shared->period_ns;
	return thread;
}

/*
 * Among hundreds of threads that compete for the CPUs, a tick may take minutes to meet each. So one
 * that has no sample gets one when it is preempted, if the ring can spare the room.
 */
static __always_inline bool wants_first_sample(const struct followed_thread *thread)
{
	return !thread->was_sampled && bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) <
					       bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(account_switch, bool is_preemption, struct task_struct___sched *leaving,
	     struct task_struct___sched *arriving)
{
	bool target_leaves = is_target(process_id_of(leaving));
	bool target_arrives = is_target(process_id_of(arriving));

	if (!target_leaves && !target_arrives)
		return 0;

	__u64 now = bpf_ktime_get_ns();

	if (target_arrives)
		begin_stay(arriving, STAY(now, STAY_ON_CPU));
	if (!target_leaves)
		return 0;

	__u64 kind = is_preemption || !leaving->__state ? STAY_PREEMPTED : STAY_ASLEEP;
	struct followed_thread *thread = begin_stay(leaving, STAY(now, kind));

	if (thread && kind == STAY_PREEMPTED && wants_first_sample(thread))
		send_sample(thread, SAMPLING_PREEMPTION, NULL);
	return 0;
}

/* Every new process has its bit set or cleared here, so none can take over that of an old pid. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(follow_fork, struct task_struct___sched *parent, struct task_struct___sched *child)
{
	__u32 pid = process_id_of(child), parent_pid = process_id_of(parent);
	struct sampling_control *shared = control();
	struct fork_record *record;

	if (pid != parent_pid)
		set_target(pid, shared && shared->follows_children && is_target(parent_pid));

	struct followed_thread *thread =
		is_target(pid) ? add_thread(child, STAY(bpf_ktime_get_ns(), STAY_PREEMPTED)) : NULL;

	if (!thread)
		return 0;
	RESERVE_OR_RETURN(record, 0);
	record->parent_pid = parent_pid;
	record->parent_tid = thread_id_of(parent);
	submit(&record->head, SAMPLING_FORK, thread);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(follow_exit, struct task_struct___sched *task)
{
	struct followed_thread unknown = { .pid = process_id_of(task) };

	if (!is_target(unknown.pid))
		return 0;
	unknown.tid = thread_id_of(task);
	send_head(SAMPLING_EXIT, find_thread(task) ?: &unknown);
	map_remove(&threads, &(__u32){ task->pid });
	return 0;
}

/* An exec renames its thread after the old program has gone, and before the new one is mapped. */
SEC("tp_btf/task_rename")
int BPF_PROG(follow_rename, struct task_struct___sched *task, const char *name)
{
	struct followed_thread unknown = { .pid = process_id_of(task) };
	struct name_record *record;

	if (!is_target(unknown.pid))
		return 0;
	unknown.tid = thread_id_of(task);

	bool is_exec = BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) &&
		       (__u32)task->pid == (__u32)bpf_get_current_pid_tgid();
	struct followed_thread *thread = is_exec ? running_thread(task) : NULL;

	RESERVE_OR_RETURN(record, 0);
	bpf_probe_read_kernel_str(record->name, sizeof(record->name), name);
	submit(&record->head, is_exec ? SAMPLING_EXEC : SAMPLING_RENAME, thread ?: &unknown);
	return 0;
}

/* A thread that calls exec takes the id of its process. */
SEC("tp_btf/sched_process_exec")
int BPF_PROG(drop_old_id, struct task_struct___sched *task, int old_id)
{
	if (task->pid != old_id)
		map_remove(&threads, &(__u32){ old_id });
	return 0;
}

/*
 * perf's records of new code would be those of every process. But each new mapping is also stored
 * in the process's tree of them, since Linux 6.1. That may be traced more than once.
 */
SEC("tp_btf/ma_write")
int BPF_PROG(follow_mapping, const char *function, struct ma_state *position, unsigned long pivot,
	     struct vm_area_struct *area)
{
	struct task_struct___sched *task = (void *)bpf_get_current_task_btf();
	struct mapping_record *record;

	if (!is_target(process_id_of(task)) || !is_own_code(position, area))
		return 0;

	struct followed_thread *thread = running_thread(task);

	if (!thread)
		return 0;
	RESERVE_OR_RETURN(record, 0);
	describe_mapping(record, area);
	submit(&record->head, SAMPLING_MAPPING, thread);
	return 0;
}

/* The reader runs these two itself. */
SEC("raw_tp")
int add_target(__u64 *pid)
{
	learn_our_namespace();
	set_target(*pid, true);
	return 0;
}

/* Sends the account if it has changed, and has the thread's next switch send it again. */
SEC("raw_tp")
int send_account(__u64 *key)
{
	struct followed_thread *thread = bpf_map_lookup_elem(&threads, &(__u32){ *key });

	if (!thread)
		return 0;
	thread->due_ns = 0;
	if (thread->sent_stay != thread->account.stay)
		send_head(SAMPLING_ACCOUNT, thread);
	return 0;
}
