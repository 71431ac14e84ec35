#include "unwind/runtimes/go/goroutines.h"

#include <stdio.h>

#define WORD sizeof(uint64_t)
#define MAX_GOROUTINES (16 * MIB)
#define MAX_STACK_COPY (8 * MIB)
#define MAX_ATTEMPTS 4
/* The table of semaphores: each bucket has a lock, and the root of a tree of waiters. */
#define BUCKET_COUNT 251
#define BUCKET_WORDS 8
#define BUCKET_ROOT 1

enum { RUNNABLE = 1, WAITING = 4, PREEMPTED = 9, LEAKED = 10, IS_BEING_SCANNED = 0x1000 };

/* What stays the same for as long as a goroutine does not run. It has no padding. */
struct parked {
	uint64_t id, thread, stack_low, stack_high, sp, pc, waiter;
	uint32_t status;
	uint16_t wait_reason, run_count;
};

struct waiter {
	uint64_t goroutine, left, right, next, element, channel;
};

void goroutines_deinit(struct goroutines *all)
{
	VEC_FREE(&all->addrs);
	map_deinit(&all->waiter_by_goroutine);
	buf_deinit(&all->stack);
	buf_deinit(&all->second_stack);
}

static bool read_all(const struct goroutines *all, uint64_t addr, void *bytes, size_t len)
{
	return all->space->read(all->space, addr, bytes, len) == len;
}

static uint64_t field(const uint8_t *bytes, size_t offset, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, bytes + offset, size);
	return value;
}

/* The struct may be smaller than the copy, and the last thing in its mapping. */
static bool read_struct(const struct goroutines *all, uint64_t addr, uint8_t *bytes, size_t len)
{
	memset(bytes, 0, len);
	return addr && all->space->read(all->space, addr, bytes, len);
}

static bool read_parked(const struct goroutines *all, uint64_t addr, struct parked *out)
{
	const struct go_offsets *at = &all->go->offsets;
	uint8_t g[GO_MAX_G_SIZE];

	if (!read_struct(all, addr, g, sizeof(g)))
		return false;
	*out = (struct parked){ .id = field(g, at->g.id, WORD),
				.thread = field(g, at->g.thread, WORD),
				.stack_low = field(g, at->g.stack_low, WORD),
				.stack_high = field(g, at->g.stack_high, WORD),
				.sp = field(g, at->g.saved_sp, WORD),
				.pc = field(g, at->g.saved_pc, WORD),
				.waiter = field(g, at->g.waiter, WORD),
				.status = field(g, at->g.status, 4) & ~IS_BEING_SCANNED,
				.wait_reason = g[at->g.wait_reason],
				.run_count = g[at->g.run_count] };
	return true;
}

static struct waiter read_waiter(const struct goroutines *all, uint64_t addr)
{
	const struct go_offsets *at = &all->go->offsets;
	uint8_t sudog[GO_MAX_SUDOG_SIZE];

	read_struct(all, addr, sudog, sizeof(sudog));
	return (struct waiter){ .goroutine = field(sudog, at->sudog.goroutine, WORD),
				.left = field(sudog, at->sudog.left, WORD),
				.right = field(sudog, at->sudog.right, WORD),
				.next = field(sudog, at->sudog.next, WORD),
				.element = field(sudog, at->sudog.element, WORD),
				.channel = field(sudog, at->sudog.channel, WORD) };
}

/* Leaves `text` empty if the array of strings has no such entry. A core lacks the texts. */
static void read_reason(const struct goroutines *all, uint64_t reasons, size_t index,
			char text[GO_MAX_REASON_LEN + 1])
{
	uint64_t string[2] = { 0 };
	struct slice bytes = { 0 };

	if (read_all(all, reasons + index * sizeof(string), string, sizeof(string)) &&
	    string[1] <= GO_MAX_REASON_LEN)
		bytes = binary_bytes_at(all->go->table.binary, string[0] - all->go->bias);
	snprintf(text, GO_MAX_REASON_LEN + 1, "%.*s", (int)MIN(bytes.len, string[1]),
		 bytes.len ? bytes.ptr : "");
}

static bool has(const struct go_variables *variables, uint64_t addr)
{
	for (size_t i = 0; i < variables->count; i++)
		if (variables->addrs[i] == addr)
			return true;
	return false;
}

/* It is a slice, all three words of which appending uses. The first goroutine stays first. */
static uint64_t find_list(const struct goroutines *all)
{
	struct go_variables variables = { 0 };
	struct parked first;

	go_add_variables(all->go, "runtime.allgadd", &variables);
	for (const uint64_t *addr = variables.addrs; addr < variables.addrs + variables.count;
	     addr++)
		if (has(&variables, *addr + WORD) && has(&variables, *addr + 2 * WORD) &&
		    read_parked(all, go_word(all->space, go_word(all->space, *addr)), &first) &&
		    first.id == 1 && go_word(all->space, *addr + WORD) <= MAX_GOROUTINES)
			return *addr;
	return 0;
}

static uint64_t find_reasons(const struct goroutines *all)
{
	struct go_variables variables = { 0 };
	char text[GO_MAX_REASON_LEN + 1];

	go_add_variables(all->go, "runtime.goroutineheader", &variables);
	for (size_t i = 0; i < variables.count; i++) {
		read_reason(all, variables.addrs[i], 1, text);
		if (strcmp(text, "GC assist marking") == 0)
			return variables.addrs[i];
	}
	return 0;
}

/* It is the only variable that both taking and releasing a semaphore refer to. */
static uint64_t find_semaphores(const struct goroutines *all)
{
	struct go_variables taking = { 0 }, releasing = { 0 };
	uint64_t found = 0;

	go_add_variables(all->go, "runtime.semacquire1", &taking);
	go_add_variables(all->go, "runtime.semrelease1", &releasing);
	for (size_t i = 0; i < taking.count; i++) {
		if (!has(&releasing, taking.addrs[i]))
			continue;
		if (found)
			return 0;
		found = taking.addrs[i];
	}
	return found;
}

bool goroutines_locate(struct goroutines *all)
{
	all->list = find_list(all);
	all->reasons = find_reasons(all);
	all->semaphores = find_semaphores(all);
	return all->list && all->reasons && all->semaphores;
}

/* The trees change meanwhile, so this only suggests waiters, which goroutine_read() then proves. */
static void find_semaphore_waiters(struct goroutines *all)
{
	uint64_t buckets[BUCKET_COUNT][BUCKET_WORDS];
	VEC(uint64_t) queue = { 0 };

	if (!read_all(all, all->semaphores, buckets, sizeof(buckets)))
		return;
	for (size_t i = 0; i < BUCKET_COUNT; i++)
		if (buckets[i][BUCKET_ROOT])
			VEC_PUSH(&queue, buckets[i][BUCKET_ROOT]);
	for (size_t i = 0; i < queue.len && i < 2 * all->addrs.len; i++) {
		struct waiter waiter = read_waiter(all, queue.items[i]);
		const uint64_t links[] = { waiter.left, waiter.right, waiter.next };

		if (!waiter.goroutine || map_find(&all->waiter_by_goroutine, waiter.goroutine))
			continue;
		*map_slot(&all->waiter_by_goroutine, waiter.goroutine) = queue.items[i];
		for (size_t j = 0; j < ARRAY_LEN(links); j++)
			if (links[j])
				VEC_PUSH(&queue, links[j]);
	}
	VEC_FREE(&queue);
}

/* The list only grows. When it moves, the old array may be freed and used again. */
static bool copy_list(struct goroutines *all)
{
	uint64_t slice[2], last;

	if (!read_all(all, all->list, slice, sizeof(slice)) || !slice[1] ||
	    slice[1] > MAX_GOROUTINES ||
	    !read_all(all, slice[0] + (slice[1] - 1) * WORD, &last, WORD))
		return false;
	VEC_RESERVE(&all->addrs, slice[1]);
	all->addrs.len = slice[1];
	return read_all(all, slice[0], all->addrs.items, slice[1] * WORD) &&
	       go_word(all->space, all->list) == slice[0];
}

bool goroutines_list(struct goroutines *all)
{
	for (int i = 0; i < MAX_ATTEMPTS; i++) {
		if (copy_list(all)) {
			find_semaphore_waiters(all);
			return true;
		}
	}
	all->addrs.len = 0;
	return false;
}

static const char *state_of(struct goroutines *all, const struct parked *g)
{
	char *text = all->reason_texts[g->wait_reason];

	if (g->status == RUNNABLE)
		return "runnable";
	if (g->status == PREEMPTED)
		return "preempted";
	if (!*text)
		read_reason(all, all->reasons, g->wait_reason, text);
	return *text ? text : "waiting";
}

static void read_wait(struct goroutines *all, uint64_t addr, const struct parked *g,
		      struct goroutine *out)
{
	struct slice state = slice_of(out->state);
	const uint64_t *suggested = map_find(&all->waiter_by_goroutine, addr);
	bool is_on_channel = slice_starts_with(state, "chan ");
	bool is_on_semaphore = slice_is(state, "semacquire") || slice_starts_with(state, "sync.");
	struct waiter waiter = read_waiter(all, is_on_channel		       ? g->waiter
						: is_on_semaphore && suggested ? *suggested
									       : 0);

	/* Whoever wakes it clears these. */
	if (waiter.goroutine == addr && is_on_channel)
		out->channel = waiter.channel;
	else if (waiter.goroutine == addr)
		out->semaphore = waiter.element;
}

static bool copy_stack(struct goroutines *all, const struct parked *g, struct buf *to, size_t len)
{
	return read_all(all, g->sp, buf_reserve(to, len), len);
}

/*
 * The scheduler counts each time that a goroutine leaves a thread, so an equal count before and
 * after shows that it did not run. That count has only 8 bits, so the stack must also be the same
 * again.
 */
static int read_once(struct goroutines *all, uint64_t addr, struct goroutine *out)
{
	struct parked g, after;

	if (!read_parked(all, addr, &g) || g.thread ||
	    (g.status != RUNNABLE && g.status != WAITING && g.status != PREEMPTED &&
	     g.status != LEAKED))
		return -ESRCH;
	*out = (struct goroutine){ .id = g.id,
				   .is_runnable = g.status == RUNNABLE || g.status == PREEMPTED,
				   .state = state_of(all, &g) };
	read_wait(all, addr, &g, out);

	size_t len = MIN(g.stack_high - g.sp, MAX_STACK_COPY);

	if (g.sp < g.stack_low || g.sp >= g.stack_high || !copy_stack(all, &g, &all->stack, len) ||
	    !read_parked(all, addr, &after) || memcmp(&g, &after, sizeof(g)) != 0 ||
	    !copy_stack(all, &g, &all->second_stack, len) ||
	    memcmp(all->stack.data, all->second_stack.data, len) != 0) {
		*out = (struct goroutine){ .id = g.id };
		return -EBUSY;
	}
	out->snap = (struct snapshot){
		.regs.pc = g.pc,
		.copies[0] = { .addr = g.sp,
			       .bytes = (const uint8_t *)all->stack.data,
			       .len = len },
		.copy_count = 1,
	};
	register_set(&out->snap.regs, X86_64_RSP, g.sp);
	return 0;
}

int goroutine_read(struct goroutines *all, uint64_t addr, struct goroutine *out)
{
	int rc = -EBUSY;

	for (int i = 0; i < MAX_ATTEMPTS && rc == -EBUSY; i++)
		rc = read_once(all, addr, out);
	return rc;
}
