#include "capture/bpf/user_stack.h"

#include "capture/bpf/user_stack_record.h"

#define CHECKS_AT_ONCE 4

_Static_assert(USER_STACK_REG_WORDS >= MAX_PRSTATUS_WORDS, "a record holds a whole register set");

void user_stacks_deinit(struct user_stacks *stacks)
{
	VEC_FOR_EACH (followed, &stacks->programs)
		program_destroy(followed->program);
	VEC_FREE(&stacks->programs);
	VEC_FREE(&stacks->open);
	map_deinit(&stacks->index_by_pid);
}

void user_stacks_close_exited(struct user_stacks *stacks)
{
	for (size_t left = MIN(stacks->open.len, CHECKS_AT_ONCE); left; left--) {
		struct program **program =
			&stacks->open.items[stacks->next_check++ % stacks->open.len];

		if ((*program)->refresh_result == 0 &&
		    !process_has_left_program(&(*program)->process))
			continue;
		program_close(*program);
		*program = stacks->open.items[--stacks->open.len];
	}
}

/* The last map of a process that has gone still serves the records that it left. */
static void read_maps(struct user_stacks *stacks, struct program *program)
{
	bool was_open = program->is_open;
	struct error ignored;

	if (program_refresh(program, &ignored) == 0)
		program_adopt_maps(program);
	if (was_open || !program->is_open)
		return;
	user_stacks_close_exited(stacks);
	VEC_PUSH(&stacks->open, program);
}

static struct followed_program *follow(struct user_stacks *stacks, pid_t pid)
{
	uint64_t *index_plus_one = map_slot(&stacks->index_by_pid, pid);

	if (!*index_plus_one) {
		struct program *program = program_create(pid, stacks->profile, stacks->unwinder);

		read_maps(stacks, program);
		VEC_PUSH(&stacks->programs, { .program = program });
		*index_plus_one = stacks->programs.len;
	}
	return &stacks->programs.items[*index_plus_one - 1];
}

struct program *user_stacks_program(struct user_stacks *stacks, pid_t pid)
{
	return follow(stacks, pid)->program;
}

/* A missing page is no page of zeros if it was swapped out, so the copies leave it out. */
static void add_copies(struct snapshot *snap, const struct user_stack *stack)
{
	size_t len = stack->len;
	bool is_in_copy = false;

	for (size_t offset = 0; offset < len; offset += USER_STACK_PAGE) {
		bool is_present = !stack->is_missing[offset / USER_STACK_PAGE];

		if (is_present && !is_in_copy) {
			if (snap->copy_count == MAX_STACK_COPIES)
				return;
			snap->copies[snap->copy_count++] =
				(struct memory_copy){ .addr = stack->addr + offset,
						      .bytes = stack->bytes + offset };
		}
		if (is_present)
			snap->copies[snap->copy_count - 1].len +=
				MIN(USER_STACK_PAGE, len - offset);
		is_in_copy = is_present;
	}
}

bool user_stack_add_copies(struct slice record, struct snapshot *snap)
{
	const struct user_stack *stack = (const void *)record.ptr;

	if (record.len < sizeof(*stack) || stack->len > record.len - sizeof(*stack) ||
	    stack->len > USER_STACK_MAX_PAGES * USER_STACK_PAGE)
		return false;
	add_copies(snap, stack);
	return true;
}

bool user_stack_load(struct slice record, struct snapshot *out)
{
	const struct user_stack *stack = (const void *)record.ptr;

	*out = (struct snapshot){ 0 };
	if (!user_stack_add_copies(record, out))
		return false;
	arch_of_host()->load_prstatus(&out->regs, (const uint64_t *)stack->regs);
	return true;
}

bool user_stacks_walk(struct user_stacks *stacks, pid_t pid, struct slice record, raw_stack_id *out)
{
	const struct user_stack *stack = (const void *)record.ptr;
	struct snapshot snap;

	if (!user_stack_load(record, &snap))
		return false;

	struct followed_program *followed = follow(stacks, pid);
	struct program *program = followed->program;

	if (stack->code_version != followed->code_version &&
	    (int64_t)stack->time_ns > program->refreshed_ns)
		read_maps(stacks, program);
	followed->code_version = stack->code_version;
	*out = program_walk(program, &snap, (int64_t)stack->time_ns);
	return true;
}

/* Searches from `addr` in steps of `step`, until `limit`. Returns 0 if it is not there. */
static uint64_t find_return(const struct snapshot *snap, uint64_t addr, uint64_t limit, int step,
			    uint64_t wanted)
{
	for (uint64_t word; addr != limit; addr += step)
		if (snapshot_read_word(snap, addr, &word) &&
		    (word & arch_of_host()->code_addr_mask) == wanted)
			return addr;
	return 0;
}

/* A stack that may be written to, and what a walk made of it. */
struct trial_walk {
	struct unwinder *unwinder;
	struct space *space;
	struct user_stack *stack;
	struct snapshot snap;
	struct raw_frame *frames;
};

/* Of several copies of a return address, the live one is that without which the walk fails. */
static bool is_live_return(struct trial_walk *t, uint64_t addr, size_t frame)
{
	uint8_t *bytes = t->stack->bytes + (addr - t->stack->addr);
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	memset(bytes, 0, sizeof(word));

	const struct walk *walk = unwinder_walk(t->unwinder, t->space, &t->snap);

	memcpy(bytes, &word, sizeof(word));
	return walk->frames.len <= frame || walk->frames.items[frame].addr != t->frames[frame].addr;
}

/* A search from the outermost frame finds each at or above its place; what is below may be stale.
 */
void user_stacks_find_returns(struct user_stacks *stacks, pid_t pid, struct slice record,
			      struct return_slots *out)
{
	enum { WORD = sizeof(uint64_t) };
	size_t size = sizeof(struct user_stack) + ((const struct user_stack *)record.ptr)->len;
	AUTO_FREE struct user_stack *stack = memcpy(must_alloc(1, size), record.ptr, size);
	struct trial_walk t = { .unwinder = stacks->unwinder,
				.space = &user_stacks_program(stacks, pid)->sampled,
				.stack = stack };

	user_stack_load((struct slice){ (const char *)stack, size }, &t.snap);

	const struct walk *walk = unwinder_walk(t.unwinder, t.space, &t.snap);
	size_t depth = walk->frames.len;
	AUTO_FREE struct raw_frame *frames = must_alloc(depth, sizeof(*frames));
	AUTO_FREE uint64_t *highest = must_alloc(depth, sizeof(*highest));
	uint64_t sp = t.snap.regs.values[arch_of_host()->sp];
	uint64_t end = sp + (MAX(stack->addr + stack->len, sp) - sp) / WORD * WORD;

	t.frames = memcpy(frames, walk->frames.items, depth * sizeof(*frames));
	for (uint64_t i = depth, above = end; i-- > 1;) {
		highest[i] = find_return(&t.snap, above - WORD, sp - WORD, -WORD, frames[i].addr);
		above = highest[i] ? highest[i] : above;
	}
	for (uint64_t i = 1, from = sp, word; i < depth; i++) {
		uint64_t addr =
			highest[i] ? find_return(&t.snap, from, end, WORD, frames[i].addr) : 0;

		while (addr && addr != highest[i] && !is_live_return(&t, addr, i))
			addr = find_return(&t.snap, addr + WORD, end, WORD, frames[i].addr);
		if (addr && snapshot_read_word(&t.snap, addr, &word)) {
			VEC_PUSH(&out->list, { .offset = addr - sp, .word = word });
			from = addr + WORD;
		}
	}
}
