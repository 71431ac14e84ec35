/*
 * Pairs the beginnings and ends of spans in the kernel, so that only those that are wanted leave
 * it. Each thread has a stack of open spans. Its slots stay in their map until the thread exits, so
 * a call costs lookups but no allocation.
 *
 * The functions that are not static are so for the verifier, which then checks them only once.
 */
#include "trace/prober/fields.bpf.h"
#include "trace/prober/tasks.bpf.h"

#ifdef LEAN
#define user_stack_reserve(ring, header_size, regs) NULL
#else
#include "trace/user_stack.bpf.h"
#endif

char LICENSE[] SEC("license") = "GPL";

#ifdef __TARGET_ARCH_x86
enum { GO_WORD = 1, FLAGS_WORD = 18, SP_WORD = 19, BARE_DEPTH = 8 };
#else
enum { GO_WORD = 28, LINK_WORD = 30, SP_WORD = 31, BARE_DEPTH = 0 };
#endif

#define GO_STACK_TOP_OFFSET 8
#define HIGHEST 0x7fffffffffffffffLL
#define LOWEST (-HIGHEST)
#define MAX_OVERLAP 16
#define URGENT_BYTES (1 << 20)

const volatile struct span_settings settings SEC(".rodata.settings") = {};
struct span_losses losses SEC(".data.losses") = {};
__u64 since_ns; /* 0 while nothing is to be recorded */
struct open_span blank_span;

/* The verifier follows each round of a loop, so a long one is made of two short ones. */
#define ROUNDS 32
#define REPEAT_WHILE(call)                                                                         \
	({                                                                                         \
		int round = 0;                                                                     \
		_Pragma("nounroll") while (round < ROUNDS && (call)) round++;                      \
		round == ROUNDS;                                                                   \
	})
_Static_assert(MAX_NESTING <= ROUNDS * ROUNDS, "two loops reach every span");

#define MAP(name, kind, key_type, value_type, count, flags)                                        \
	struct {                                                                                   \
		__uint(type, kind);                                                                \
		__uint(key_size, sizeof(key_type));                                                \
		__uint(value_size, sizeof(value_type));                                            \
		__uint(max_entries, count);                                                        \
		__uint(map_flags, flags);                                                          \
	} name SEC(".maps")

MAP(sites, BPF_MAP_TYPE_ARRAY, __u32, struct site, 1, 0);
MAP(targets, BPF_MAP_TYPE_HASH, __u32, __u8, 32768, BPF_F_NO_PREALLOC);
MAP(depths, BPF_MAP_TYPE_HASH, struct nest_key, __u32, 32768, BPF_F_NO_PREALLOC);
MAP(open_spans, BPF_MAP_TYPE_HASH, struct nest_key, struct open_span, 65536, BPF_F_NO_PREALLOC);
MAP(last_switch_ns, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, __u64, 1, 0);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

/* One hit of a probe. */
struct hit {
	struct nest_key key;
	__u64 now_ns;
	__u64 regs;	  /* the address of the registers; 0 if they give no stack */
	__s64 dead_below; /* spans with a lower CFA were left without passing an exit */
	__s64 ending;	  /* the CFA of the spans that end here */
	__u32 dead_flags, ending_flags;
};

static __always_inline int is_target(void)
{
	__u32 pid = current_pid();

	return bpf_map_lookup_elem(&targets, &pid) != NULL;
}

static __always_inline void describe_thread(struct record_header *header)
{
	header->pid = current_pid();
	header->tid = current_tid();
	bpf_get_current_comm(header->comm, sizeof(header->comm));
}

/* A wakeup costs the target more than the probe, so there is one only as each MiB fills. */
static __always_inline __u64 wakeup_for(__u64 size)
{
	__u64 waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);

	return waiting >= URGENT_BYTES && waiting % URGENT_BYTES < size + BPF_RINGBUF_HDR_SZ + 8
		       ? BPF_RB_FORCE_WAKEUP
		       : BPF_RB_NO_WAKEUP;
}

static __always_inline void send(void *record, __u64 size, __u64 wakeup)
{
	if (bpf_ringbuf_output(&ring, record, size, wakeup) < 0)
		__sync_fetch_and_add(&losses.unsent, 1);
}

__noinline int close_span(struct open_span *span, __u64 end_ns, __u32 flags, __u64 regs)
{
	if (!span || span->is_closed)
		return 0;

	struct span_record *record = &span->record, *copy;
	__u64 size = __builtin_offsetof(struct span_record, text) + record->text_len;

	if (span->landing_ns && flags) {
		end_ns = span->landing_ns;
		flags = RECORD_UNWOUND;
	}
	span->is_closed = 1;
	record->header.flags = flags;
	record->header.duration_ns = end_ns - record->header.start_ns;
	if (record->header.kind == RECORD_SPAN &&
	    record->header.duration_ns < settings.slower_than_ns)
		return 0;
	asm volatile("" : "+r"(size));
	if (size > sizeof(*record))
		return 0;
	if (!settings.copies_stacks || !regs) {
		send(record, size, wakeup_for(size));
	} else if ((copy = user_stack_reserve(&ring, sizeof(*copy), (void *)regs))) {
		bpf_probe_read_kernel(copy, sizeof(*copy), record);
		copy->header.flags |= RECORD_HAS_STACK;
		bpf_ringbuf_submit(copy, 0);
	} else {
		__sync_fetch_and_add(&losses.unsent, 1);
	}
	return 0;
}

static __always_inline struct open_span *span_at(const struct hit *hit, __u32 level)
{
	struct nest_key key = hit->key;

	key.level = level;
	return bpf_map_lookup_elem(&open_spans, &key);
}

static __always_inline struct open_span *top_span(const struct hit *hit)
{
	__u32 *depth = bpf_map_lookup_elem(&depths, &hit->key);

	return depth && *depth ? span_at(hit, *depth - 1) : NULL;
}

/* Returns whether another may follow. */
__noinline int pop_if_over(const struct hit *hit)
{
	__u32 *depth = hit ? bpf_map_lookup_elem(&depths, &hit->key) : NULL;
	struct open_span *span = depth && *depth ? span_at(hit, *depth - 1) : NULL;

	if (!span)
		return 0;
	if (span->cfa < hit->dead_below)
		close_span(span, hit->now_ns, hit->dead_flags, 0);
	else if (span->cfa == hit->ending)
		close_span(span, hit->now_ns, hit->ending_flags, hit->regs);
	else if (!span->is_closed)
		return 0;

	struct nest_key key = hit->key;

	key.level = --*depth;
	/* Nothing tells when a goroutine exits. */
	if (key.lane == LANE_GO_CALLS) {
		bpf_map_delete_elem(&open_spans, &key);
		if (!key.level)
			bpf_map_delete_elem(&depths, &key);
	}
	return key.level;
}

__noinline int pop_some_over(const struct hit *hit)
{
	return REPEAT_WHILE(pop_if_over(hit));
}

__noinline int pop_all_over(const struct hit *hit)
{
	return REPEAT_WHILE(pop_some_over(hit));
}

static __always_inline void *find_or_add(void *map, const struct nest_key *key)
{
	void *value = bpf_map_lookup_elem(map, key);

	if (value)
		return value;
	bpf_map_update_elem(map, key, &blank_span, BPF_NOEXIST);
	return bpf_map_lookup_elem(map, key);
}

__noinline int push_span(const struct hit *hit, const struct site *site, __u64 regs, __s64 cfa,
			 __u64 return_addr)
{
	if (!hit || !site)
		return 0;

	struct nest_key key = hit->key;
	__u32 *depth = find_or_add(&depths, &key);
	struct open_span *span = NULL;

	if (depth && *depth < MAX_NESTING) {
		key.level = *depth;
		span = find_or_add(&open_spans, &key);
	}
	if (!span) {
		__sync_fetch_and_add(&losses.unopened, 1);
		return 0;
	}

	struct span_record *record = &span->record;

	span->cfa = cfa;
	span->return_addr = return_addr;
	span->pair = site->pair;
	span->landing_ns = span->is_closed = span->is_entered_again = 0;
	record->header.kind = site->roles & ROLE_INSTANT ? RECORD_INSTANT : RECORD_SPAN;
	record->header.start_ns = hit->now_ns;
	record->point = site->point;
	record->text_len = record->absent = record->unreadable = 0;
	describe_thread(&record->header);
	for (__u64 i = 0; i < MAX_FIELDS && i < site->field_count; i++)
		read_field(site, i, regs, record);
	++*depth;
	if (site->roles & ROLE_INSTANT) {
		close_span(span, hit->now_ns, 0, regs);
		--*depth;
	}
	return 0;
}

static __always_inline __u64 return_addr_of(__u64 regs, __u64 cfa)
{
#ifdef __TARGET_ARCH_x86
	__u64 addr = 0;

	bpf_probe_read_user(&addr, sizeof(addr), (void *)(cfa - sizeof(addr)));
	return addr;
#else
	return read_register(regs, LINK_WORD);
#endif
}

/* `cfa` counts from `origin`. */
__noinline int enter(struct hit *hit, const struct site *site, __u64 regs, __s64 cfa, __u64 origin)
{
	if (!hit || !site)
		return 0;

	__u64 return_addr = return_addr_of(regs, origin + cfa);
	struct open_span *top = top_span(hit);

	if (top && top->cfa <= cfa) {
		int is_same_call = top->cfa == cfa && top->return_addr == return_addr;
		int is_same_function = top->record.point == site->point;

		if (is_same_call && is_same_function && top->is_entered_again) {
			top->is_entered_again = 0;
			return 0;
		}
		/* A tail call leaves its caller's span open, and they end together. */
		hit->dead_below = is_same_call && !is_same_function ? cfa : cfa + 1;
		pop_all_over(hit);
	}
	return push_span(hit, site, regs, cfa, return_addr);
}

/* Whether a branch is about to go the way that leads to the return. */
static __always_inline int leads_out(const struct site *site, __u64 regs)
{
#ifdef __TARGET_ARCH_x86
	__u64 flags = read_register(regs, FLAGS_WORD);

	return site->exit_when >>
		       ((flags & 1) | (flags >> 1 & 2) | (flags >> 4 & 12) | (flags >> 7 & 16)) &
	       1;
#else
	return 1;
#endif
}

static __always_inline void pass_function_site(struct hit *hit, const struct site *site, __u64 regs,
					       __u64 sp)
{
	__u64 origin = 0;

	/* Go moves a goroutine between threads, and its stack to wherever there is room. */
	if (site->roles & SITE_IS_GO) {
		hit->key.lane = LANE_GO_CALLS;
		hit->key.owner = read_register(regs, GO_WORD);
		bpf_probe_read_user(&origin, sizeof(origin),
				    (void *)(hit->key.owner + GO_STACK_TOP_OFFSET));
	}

	struct open_span *top;

	if (site->roles & ROLE_ENTRY)
		enter(hit, site, regs, sp + site->depth - origin, origin);
	if (site->roles & ROLE_EXIT && leads_out(site, regs)) {
		hit->ending = read_register(regs, site->exit_word) + site->exit_offset - origin;
		hit->dead_below = hit->ending;
		hit->ending_flags = site->roles & SITE_IS_TAIL_CALL ? RECORD_AT_TAIL_CALL : 0;
		pop_all_over(hit);
	}
	if (site->roles & ROLE_AGAIN && (top = top_span(hit)) &&
	    top->cfa == (__s64)(sp + BARE_DEPTH - origin))
		top->is_entered_again = 1;
}

static __always_inline void land(struct hit *hit, __s64 sp)
{
	hit->dead_below = sp + 1;
	pop_all_over(hit);
	hit->key.lane = LANE_USDT;
	hit->dead_below = sp;
	pop_all_over(hit);

	/* This function may yet come to the span's end, or begin it anew. */
	struct open_span *top = top_span(hit);

	if (top && top->cfa == sp)
		top->landing_ns = hit->now_ns;
}

static __always_inline void pass_usdt_site(struct hit *hit, const struct site *site, __u64 regs,
					   __u64 sp)
{
	hit->key.lane = LANE_USDT;

	__u32 *found = bpf_map_lookup_elem(&depths, &hit->key), depth = found ? *found : 0;

	/* Spans of different probes need not nest. */
	for (__u32 i = 1; i <= MAX_OVERLAP && i <= depth && !(site->roles & ROLE_INSTANT); i++) {
		struct open_span *span = span_at(hit, depth - i);

		if (!span || span->is_closed || span->pair != site->pair)
			continue;
		if (site->roles & ROLE_END)
			close_span(span, hit->now_ns, 0, hit->regs);
		else if (span->landing_ns && span->cfa == (__s64)sp)
			close_span(span, hit->now_ns, RECORD_UNWOUND, 0);
		pop_all_over(hit);
		break;
	}
	if (!(site->roles & ROLE_END))
		push_span(hit, site, regs, sp, 0);
}

static __always_inline struct hit hit_here(void)
{
	__u64 ids = bpf_get_current_pid_tgid();

	return (struct hit){ .key = { (__u32)ids, ids >> 32, LANE_CALLS, 0 },
			     .now_ns = bpf_ktime_get_ns(),
			     .dead_below = LOWEST,
			     .ending = LOWEST,
			     .dead_flags = RECORD_UNWOUND };
}

SEC("uprobe")
int pass_site(__u64 *context)
{
	__u32 index = bpf_get_attach_cookie(context);
	const struct site *site = bpf_map_lookup_elem(&sites, &index);

	if (!site || !since_ns || (settings.checks_pid && !is_target()))
		return 0;

	struct hit hit = hit_here();
	__u64 sp = context[SP_WORD], regs = 0;

	/* The verifier lets only a plain number into a global function. */
	hit.regs = (__u64)context;
	bpf_probe_read_kernel(&regs, sizeof(regs), &hit.regs);
	hit.regs = regs;
	if (site->roles & (ROLE_ENTRY | ROLE_EXIT | ROLE_AGAIN))
		pass_function_site(&hit, site, regs, sp);
	else if (site->roles & ROLE_LANDING)
		land(&hit, sp + site->depth);
	else if (site->roles)
		pass_usdt_site(&hit, site, regs, sp);
	return 0;
}

__noinline int forget_slot(struct nest_key *key)
{
	if (!key || bpf_map_delete_elem(&open_spans, key) < 0)
		return 0;
	return ++key->level;
}

__noinline int forget_some_slots(struct nest_key *key)
{
	return REPEAT_WHILE(forget_slot(key));
}

__noinline int forget_lane(struct hit *hit, __u32 lane)
{
	if (!hit)
		return 0;
	hit->key.lane = lane;
	pop_all_over(hit);

	struct nest_key slot = hit->key;

	REPEAT_WHILE(forget_some_slots(&slot));
	bpf_map_delete_elem(&depths, &hit->key);
	return 0;
}

static __always_inline int forget_thread(void)
{
	if (!since_ns || !is_target())
		return 0;

	struct hit hit = hit_here();

	hit.dead_below = HIGHEST;
	hit.dead_flags = RECORD_OPEN;
	forget_lane(&hit, LANE_CALLS);
	forget_lane(&hit, LANE_USDT);
	return 1;
}

/* The current thread is the one that leaves the CPU, and has had it since the last switch. */
static __always_inline int end_time_slice(void)
{
	__u32 zero = 0;
	__u64 *last_ns = bpf_map_lookup_elem(&last_switch_ns, &zero), now_ns = bpf_ktime_get_ns();

	if (!last_ns || !since_ns)
		return 0;

	struct record_header header = { .kind = RECORD_ON_CPU,
					.start_ns = *last_ns ? *last_ns : since_ns };

	*last_ns = now_ns;
	if (!is_target() || header.start_ns > now_ns)
		return 0;
	header.duration_ns = now_ns - header.start_ns;
	header.cpu = bpf_get_smp_processor_id();
	describe_thread(&header);
	send(&header, sizeof(header), wakeup_for(sizeof(header)));
	return 0;
}

/* At sched_process_exit and sched_process_exec. */
SEC("raw_tp")
int at_end(void *context)
{
	__u32 pid = current_pid();

	/* At its last switch it is no target any more. */
	if (settings.follows_switches)
		end_time_slice();
	if (forget_thread() && is_last_to_exit())
		bpf_map_delete_elem(&targets, &pid);
	return 0;
}

#ifndef LEAN
SEC("raw_tp")
int at_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *child = (void *)context->args[1];

	if (!is_target() || BPF_CORE_READ(child, group_leader) != child)
		return 0;

	struct record_header header = { .kind = RECORD_FORK,
					.pid = tid_of(child),
					.start_ns = bpf_ktime_get_ns() };

	bpf_map_update_elem(&targets, &header.pid, &blank_span, BPF_ANY);
	send(&header, sizeof(header),
	     settings.wakes_at_fork ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	return 0;
}
#endif

SEC("raw_tp")
int at_switch(void *context)
{
	return end_time_slice();
}

/* Attached to nothing: we run it ourselves, and the argument says whether to record. */
SEC("raw_tp")
int control(struct bpf_raw_tracepoint_args *context)
{
	learn_our_namespace();
	since_ns = context->args[0] ? bpf_ktime_get_ns() : 0;
	return 0;
}
