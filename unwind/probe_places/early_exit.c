/*
 * The kernel single-steps an x86-64 `ret`, which costs several times as much as a probe on a jump.
 * But most epilogues are reached by a jump or a branch, and take no time themselves.
 */
#include "unwind/probe_places/early_exit.h"

#include "base/map.h"

#define MAX_VISITED 32
/* A branch costs a trap also when it leads elsewhere. */
#define MAX_BRANCHES 2

struct search {
	const struct parts *parts;
	struct code_exit *found;
	size_t count, branches, visited;
	bool has_unknown_jumps;
};

/* A bit for each state of the flags, as in code_exit.when, in which the branch is taken. */
static uint32_t states_in_which_taken(uint8_t condition)
{
	uint32_t states = 0;

	for (unsigned state = 0; state < 32; state++) {
		bool carry = state & 1, parity = state & 2, zero = state & 4, sign = state & 8;
		bool overflow = state & 16;
		const bool tests[] = { overflow,
				       carry,
				       zero,
				       carry || zero,
				       sign,
				       parity,
				       sign != overflow,
				       zero || sign != overflow };

		states |= (uint32_t)(tests[condition / 2 % 8] ^ (condition & 1)) << state;
	}
	return states;
}

static const struct operation *find_operation(const struct parts *parts, uint64_t elf_addr)
{
	for (const struct part *part = parts->items; part < parts->items + parts->count; part++)
		if (holds(part->range, elf_addr))
			return operation_at(parts->binary, part, elf_addr);
	return NULL;
}

static bool is_in_loop(const struct parts *parts, const struct operation *branch)
{
	CLEANUP(map_deinit) struct map seen = { 0 };
	VEC(uint64_t) starts = { 0 };

	VEC_PUSH(&starts, branch->target);
	VEC_PUSH(&starts, branch->elf_addr + branch->len);
	while (starts.len && !map_find(&seen, branch->elf_addr)) {
		const struct operation *op = find_operation(parts, starts.items[--starts.len]);

		if (!op || (*map_slot(&seen, op->elf_addr))++)
			continue;
		if (is_direct_jump(op))
			VEC_PUSH(&starts, op->target);
		if (goes_on(op))
			VEC_PUSH(&starts, op->elf_addr + op->len);
	}
	VEC_FREE(&starts);
	return map_find(&seen, branch->elf_addr);
}

static bool add_exit_at(struct search *s, const struct operation *op, uint32_t when)
{
	const struct arch *arch = s->parts->arch;
	AUTO_RULE rule = rule_from_cfi(s->parts->cfi, arch, op->elf_addr);

	if (s->count == MAX_EARLY_EXITS || !rule || rule->cfa.kind != LOCATION_REGISTER ||
	    (rule->cfa.base != arch->sp && rule->cfa.base != arch->fp))
		return false;
	s->found[s->count++] = (struct code_exit){ .elf_addr = op->elf_addr,
						   .kind = EXIT_RETURN,
						   .cfa_register = rule->cfa.base,
						   .cfa_offset = rule->cfa.offset,
						   .when = when };
	return true;
}

static bool cover_arrivals(struct search *s, const struct part *part, const struct operation *op);

/* The step from `op` to its target, or else to the next instruction. */
static bool cover_step(struct search *s, const struct part *part, const struct operation *op,
		       bool is_taken)
{
	/* No jump table leads past the stack protector's check, which is made once. */
	if (s->has_unknown_jumps && op->is_emulated && !op->checks_canary)
		return false;
	if (op->flow == FLOW_BRANCH) {
		uint32_t taken = states_in_which_taken(op->condition);

		return op->is_emulated && ++s->branches <= MAX_BRANCHES &&
		       (op->checks_canary || !is_in_loop(s->parts, op)) &&
		       add_exit_at(s, op, is_taken ? taken : ~taken);
	}
	if (op->is_emulated)
		return add_exit_at(s, op, ALWAYS);
	return op->is_brief && cover_arrivals(s, part, op);
}

static bool cover_arrivals(struct search *s, const struct part *part, const struct operation *op)
{
	const struct parts *parts = s->parts;

	if (op == part->ops.list.items || ++s->visited > MAX_VISITED)
		return false;

	bool is_reached = goes_on(op - 1);

	if (is_reached && !cover_step(s, part, op - 1, false))
		return false;
	for (const struct part *from = parts->items; from < parts->items + parts->count; from++) {
		VEC_FOR_EACH (jump, &from->ops.list) {
			if (!is_direct_jump(jump) || jump->target != op->elf_addr)
				continue;
			is_reached = true;
			if (!cover_step(s, from, jump, true))
				return false;
		}
	}
	/* Any other is reached in a way that we cannot see, such as by an exception. */
	return is_reached || op->is_padding;
}

size_t find_early_exits(const struct parts *parts, const struct part *part,
			const struct operation *ret, struct code_exit out[MAX_EARLY_EXITS])
{
	struct search s = { .parts = parts, .found = out };

	for (const struct part *any = parts->items; any < parts->items + parts->count; any++)
		VEC_FOR_EACH (op, &any->ops.list)
			s.has_unknown_jumps |=
				op->flow == FLOW_JUMP_BY_TABLE || op->flow == FLOW_JUMP_BY_VALUE;
	return !ret->is_emulated && cover_arrivals(&s, part, ret) ? s.count : 0;
}
