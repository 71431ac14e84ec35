/*
 * Pairs the beginnings and ends of spans in the kernel, so that only those that are wanted leave
 * it.
 *
 * The functions that are not static are so for the verifier, which then checks them only once.
 */
#include "capture/bpf/probes/open_spans.bpf.h"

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

static __always_inline __u64 goroutine_of(const struct site *site, __u64 regs)
{
	__u64 goroutine = read_register(regs, GO_WORD);

#ifndef LEAN
	if (site->goroutine_offset)
		bpf_probe_read_user(&goroutine, sizeof(goroutine),
				    (void *)(current_thread_pointer() + site->goroutine_offset));
#endif
	return goroutine;
}

static __always_inline void pass_function_site(struct hit *hit, const struct site *site, __u64 regs,
					       __u64 sp)
{
	__u64 origin = 0;

	/* Go moves a goroutine between threads, and its stack to wherever there is room. */
	if (site->roles & SITE_IS_GO) {
		hit->key.lane = LANE_GO_CALLS;
		hit->key.owner = goroutine_of(site, regs);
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

	__u32 *found = depth_of(hit), depth = found ? *found : 0;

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

	return (struct hit){ .key = { .owner = (__u32)ids, .pid = ids >> 32, .lane = LANE_CALLS },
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
	if (!key)
		return 0;

	struct nest_key slot = *key;

	return map_remove(&open_spans, &slot) < 0 ? 0 : ++key->level;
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

	map_remove(&depths, &slot);
	REPEAT_WHILE(forget_some_slots(&slot));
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
		map_remove(&targets, &pid);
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

	if (map_put(&targets, &header.pid, &blank_span, BPF_ANY) < 0)
		__sync_fetch_and_add(&losses.unsent, 1);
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
