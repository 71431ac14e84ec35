/*
 * Times holds with probes on entries alone, since a function's exits are single-stepped. A hold
 * begins when the lock is asked for, or at the end of the last futex wait for it. A try that
 * failed is never unlocked, and so never counts.
 *
 * A stack is copied once for each call path. From then on, reading the few words that held its
 * return addresses tells that path from all others.
 */
#include "capture/bpf/locks/common.bpf.h"

#define MUTEX_FUTEX_SPAN 8
#define RWLOCK_FUTEX_SPAN 16
#define CONDITION_SIZE 48

/* What a thread last asked for. */
struct request {
	__u64 lock, span, condition;
};

/* Failed tries stay behind in these, until they are pushed out. */
MAP(holds, BPF_MAP_TYPE_LRU_HASH, struct hold_key, struct hold, 65536, 0);
MAP(requests, BPF_MAP_TYPE_LRU_HASH, __u32, struct request, 65536, 0);

HASH_MAP(paths, __u64, struct path_node, 16384);
HASH_MAP(chosen, __u32, struct chosen_locks, 1024);
MAP(hits, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, __u64, 2, 0); /* by is_stepped */

static const struct path_node unlearned_node;

static __always_inline __u32 word_of(__u64 addr, int index)
{
	__u32 word;

	bpf_probe_read_user(&word, sizeof(word), (__u32 *)addr + index);
	return word;
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

static __always_inline __u32 own_tid(void)
{
	struct pid *pid = BPF_CORE_READ(current_task(), thread_pid);
	struct upid *innermost = number_at(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(innermost, nr);
}

/*
 * Until user code has stored the node's slots, each of the first few calls gets a copy and a path
 * of its own. The rest may have other callers than these, so they share a path without a stack.
 */
static __noinline __u64 copy_path(struct pt_regs___kernel *regs, struct path_node *node,
				  const struct path_record *facts)
{
	if (node->copies >= MAX_UNLEARNED_COPIES)
		return facts->node + MAX_UNLEARNED_COPIES;

	struct path_record *record = user_stack_reserve(&ring, sizeof(*record), regs);
	__u64 path = facts->node + node->copies;

	if (!record) {
		__sync_fetch_and_add(&control.lost_stacks, 1);
		return 0;
	}
	*record = *facts;
	record->head.type = RECORD_PATH;
	describe_current(&record->head.thread);
	record->path = path;
	if (node->copies++)
		record->node = 0;
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return path;
}

/* The depth is part of it, so that alloca() cannot move a path's slots. */
static __always_inline __u64 root_of_path(struct pt_regs___kernel *regs, union lock_probe probe)
{
	__u64 depth = current_thread_pointer() - regs->sp;
#ifdef __TARGET_ARCH_x86
	__u64 caller = word_of(regs->sp + probe.depth - sizeof(__u64), 0);
#else
	__u64 caller = regs->regs[30];
#endif

	return mix(mix(mix(probe.cookie, current_pid()), depth), caller);
}

struct window {
	__u64 words[PATH_WINDOW_WORDS];
};

/* A read that fails gives zeros. Another path may have left a part of the window unmapped. */
static __always_inline __u32 read_slot(struct window *window, __u64 sp,
				       const struct path_slot *slot)
{
	__u32 len = slot->window_len;

	if (len)
		bpf_probe_read_user(window, ((len - 1) & (sizeof(*window) - 1)) + 1,
				    (void *)(sp + slot->offset));
	return (__u32)window->words[slot->index & (PATH_WINDOW_WORDS - 1)]
		       ?: word_of(sp + slot->offset, 0);
}

/*
 * The first word that differs from a known path's is another caller, and leads to another node.
 * It is not inlined, nor are its neighbours, because all their variables exceed a program's stack.
 */
static __noinline struct path_node *find_node(__u64 sp, struct path_record *facts)
{
	struct path_node *node = bpf_map_lookup_elem(&paths, &facts->node);
	struct window window = { 0 };

#pragma nounroll
	for (__u64 i = 0; i < MAX_PATH_SLOTS && node && i < node->end; i++) {
		const struct path_slot *slot = &node->slots[i];
		__u32 word = read_slot(&window, sp, slot);

		if (word == slot->low_half)
			continue;
		facts->node = mix(facts->node, (__u64)slot->offset << 32 | word);
		facts->first_slot = i + 1;
		facts->checked_offset = slot->offset;
		node = bpf_map_lookup_elem(&paths, &facts->node);
	}
	return node;
}

static __always_inline __u64 path_of(struct pt_regs___kernel *regs, union lock_probe probe)
{
	struct path_record facts = { .node = root_of_path(regs, probe), .call = probe.call };
	struct path_node *node = find_node(regs->sp, &facts);

	if (!node) {
		map_put(&paths, &facts.node, &unlearned_node, BPF_NOEXIST);
		node = bpf_map_lookup_elem(&paths, &facts.node);
	}
	if (!node) {
		__sync_fetch_and_add(&control.lost_stacks, 1);
		return 0;
	}
	return node->is_learned ? facts.node : copy_path(regs, node, &facts);
}

static __noinline void count_hold(__u64 lock, const struct hold *hold, __u64 now)
{
	__u64 end_ns = now < control.end_ns ? now : control.end_ns;

	if (end_ns < hold->start_ns)
		return;

	__u64 duration = end_ns - hold->start_ns;
	struct totals_key key = { .lock = lock,
				  .path = hold->path,
				  .is_too_fast = duration < control.shortest_ns };
	struct hold_record *record = NULL;

	if (duration >= current_threshold(now) && !key.is_too_fast)
		record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	if (!record) {
		add_up(&key, hold->start_ns, duration);
		return;
	}
	*record = (struct hold_record){ .head = { .type = RECORD_HOLD },
					.lock = lock,
					.path = hold->path,
					.start_ns = hold->start_ns,
					.end_ns = end_ns };
	describe_current(&record->head.thread);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	spend_budget(now);
}

static __always_inline bool is_recursion_left(__u64 mutex, union lock_probe probe)
{
	return probe.is_musl ? word_of(mutex, MUSL_MUTEX_COUNT_WORD) > 0
			     : word_of(mutex, GLIBC_MUTEX_COUNT_WORD) > 1;
}

/* False if the thread goes on holding it. */
static __always_inline bool release(struct hold_key *key, union lock_probe probe)
{
	__u64 now = bpf_ktime_get_ns();
	struct hold *hold = bpf_map_lookup_elem(&holds, key);

	if (!hold)
		return true;
	if (hold->nested_reads) {
		hold->nested_reads--;
		return false;
	}
	if (probe.call != CALL_RWLOCK_UNLOCK && is_recursion_left(key->lock, probe))
		return false;
	count_hold(key->lock, hold, now);
	map_remove(&holds, key);
	return true;
}

/* Whether the thread got what it asked for earlier, and so has it still. */
static __always_inline bool is_held(__u64 lock, const struct hold *hold)
{
	if (hold->call == CALL_READ_TRY)
		return false;
	if (hold->call == CALL_READ_LOCK)
		return word_of(lock, 0) >= (hold->is_musl ? 1 : GLIBC_ONE_READER);
	return (word_of(lock, owner_word_of(hold)) & FUTEX_TID_MASK) == hold->own_tid;
}

static __always_inline void note_request(__u32 tid, struct request request)
{
	struct request *last = bpf_map_lookup_elem(&requests, &tid);

	if (last)
		*last = request;
	else
		map_put(&requests, &tid, &request, BPF_ANY);
}

static __always_inline void acquire(struct pt_regs___kernel *regs, struct hold_key *key,
				    union lock_probe probe)
{
	bool is_read = probe.call == CALL_READ_LOCK || probe.call == CALL_READ_TRY;
	bool is_mutex = !is_read && probe.call != CALL_WRITE_LOCK;
	struct hold *earlier = bpf_map_lookup_elem(&holds, key);

	if (earlier && is_held(key->lock, earlier)) {
		earlier->nested_reads += is_read && earlier->call == CALL_READ_LOCK;
		return;
	}

	struct hold hold = { .path = path_of(regs, probe),
			     .pid = current_pid(),
			     .own_tid = own_tid(),
			     .call = probe.call,
			     .is_musl = probe.is_musl };

	/* With no writer about, a try to read succeeds. */
	if (is_read &&
	    !(word_of(key->lock, 0) & (probe.is_musl ? MUSL_WRITE_LOCKED : GLIBC_WRITE_LOCKED)))
		hold.call = CALL_READ_LOCK;
	note_request(key->tid,
		     (struct request){ .lock = key->lock,
				       .span = is_mutex ? MUTEX_FUTEX_SPAN : RWLOCK_FUTEX_SPAN,
				       .condition = probe.call == CALL_CONDITION_WAIT ? ARG0(regs)
										      : 0 });
	hold.start_ns = bpf_ktime_get_ns();
	if (hold.start_ns < control.end_ns && map_put(&holds, key, &hold, BPF_ANY) < 0)
		__sync_fetch_and_add(&control.lost, 1);
}

static __always_inline bool is_chosen(__u64 lock)
{
	__u32 pid = current_pid();
	const struct chosen_locks *locks = bpf_map_lookup_elem(&chosen, &pid);

	for (int i = 0; locks && i < MAX_CHOSEN_RANGES; i++)
		if (lock - locks->ranges[i].start < locks->ranges[i].len)
			return true;
	return !locks;
}

SEC("uprobe")
int enter_lock_call(struct pt_regs___kernel *regs)
{
	union lock_probe probe = { .cookie = bpf_get_attach_cookie(regs) };
	__u32 is_stepped = probe.is_stepped;
	__u64 *hit_count = bpf_map_lookup_elem(&hits, &is_stepped);
	__u64 first = ARG0(regs), second = ARG1(regs);

	/* The verifier refuses a load from a choice of two fields. */
	asm volatile("" : "+r"(first), "+r"(second));

	struct hold_key key = { .lock = probe.call == CALL_CONDITION_WAIT ? second : first,
				.tid = current_tid() };
	bool is_unlock = probe.call == CALL_MUTEX_UNLOCK || probe.call == CALL_RWLOCK_UNLOCK;

	if (!control.start_ns || !hit_count)
		return 0;
	++*hit_count;
	if (control.has_chosen && !is_chosen(key.lock))
		return 0;
	if ((is_unlock || probe.call == CALL_CONDITION_WAIT) && !release(&key, probe))
		return 0;
	if (!is_unlock)
		acquire(regs, &key, probe);
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(leave_futex, struct pt_regs___kernel *regs)
{
	if (!is_futex_call(regs, SYSCALL_NUMBER(regs)) || !is_futex_wait(ARG1(regs)))
		return 0;

	__u32 tid = current_tid();
	__u64 addr = SYSCALL_ARG0(regs);
	const struct request *request = bpf_map_lookup_elem(&requests, &tid);

	if (!request ||
	    (addr - request->lock >= request->span && addr - request->condition >= CONDITION_SIZE))
		return 0;

	struct hold_key key = { .lock = request->lock, .tid = tid };
	struct hold *hold = bpf_map_lookup_elem(&holds, &key);

	if (hold)
		hold->start_ns = bpf_ktime_get_ns();
	return 0;
}

/* For measuring what a probe costs before its program runs. */
SEC("uprobe")
int do_nothing(void *regs)
{
	return 0;
}
