/*
 * The maps, and each thread's stack of open spans. Its slots stay in their map until the thread
 * exits, so a call costs lookups but no allocation.
 */
#pragma once

#include "capture/bpf/maps.bpf.h"
#include "capture/bpf/probes/fields.bpf.h"
#include "capture/bpf/tasks.bpf.h"

#ifdef LEAN
#define user_stack_reserve(ring, header_size, regs) NULL
#else
#include "capture/bpf/user_stack.bpf.h"
#endif

/* NOLINTBEGIN(misc-definitions-in-headers): each program is one file */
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
	if (!settings.copies_stacks || !regs) {
		__u64 size = __builtin_offsetof(struct span_record, text) + record->text_len;
		__u64 wakeup = wakeup_for(size);

		/* The barrier keeps the check, which the verifier must see on this very register.
		 */
		asm volatile("" : "+r"(size));
		if (size <= sizeof(*record))
			send(record, size, wakeup);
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

static __always_inline __u32 *depth_of(const struct hit *hit)
{
	struct nest_key key = hit->key;

	return bpf_map_lookup_elem(&depths, &key);
}

static __always_inline struct open_span *top_span(const struct hit *hit)
{
	__u32 *depth = depth_of(hit);

	return depth && *depth ? span_at(hit, *depth - 1) : NULL;
}

/* Returns whether another may follow. */
__noinline int pop_if_over(const struct hit *hit)
{
	__u32 *depth = hit ? depth_of(hit) : NULL;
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
		map_remove(&open_spans, &key);
		if (!key.level)
			map_remove(&depths, &key);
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
	map_put(map, key, &blank_span, BPF_NOEXIST);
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
/* NOLINTEND(misc-definitions-in-headers) */
