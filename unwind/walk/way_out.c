#include "unwind/walk/way_out.h"

#include "base/map.h"

#define MAX_INSTRUCTIONS 4000
#define MAX_OFFSET (1 << 28)
#define LONGEST_INSTRUCTION 15

/* In terms of the registers at the start of the search. */
struct value {
	enum { LOST, SP, FP, LINK } base;
	int32_t offset;
	bool in_memory; /* the word at that address */
};

struct tracked_register {
	struct value now;
	struct value slot, stored; /* where it was last put on the stack, and what it was then */
};

struct path {
	uint64_t addr;
	struct value sp, sp_at_call;
	struct tracked_register fp, link;
	unsigned call_count;
};

struct search {
	struct space *space;
	uint64_t goal;	      /* 0 for any way out */
	bool seeks_frame_pop; /* instead: where fp is loaded from the word that it points at */
	/* Paths past a call wait until all with fewer calls are done. */
	VEC(struct path) branches, after_calls;
	struct map seen; /* addr to the sp there */
	bool sp_varies;
	bool found, by_jump;
	struct path result;

	uint64_t window_addr;
	size_t window_len;
	char window[256];
};

static struct value plus(struct value value, int64_t amount)
{
	if (value.in_memory || amount < -MAX_OFFSET - value.offset ||
	    amount > MAX_OFFSET - value.offset)
		return (struct value){ .base = LOST };
	value.offset += (int32_t)amount;
	return value;
}

static void transfer(struct tracked_register *reg, enum transfer kind, struct value slot)
{
	if (kind == TRANSFER_STORE) {
		reg->slot = slot;
		reg->stored = reg->now;
	} else if (kind == TRANSFER_LOAD) {
		bool is_known = slot.base == reg->slot.base && slot.offset == reg->slot.offset;

		slot.in_memory = true;
		reg->now = is_known && slot.base != LOST ? reg->stored : slot;
	}
}

static void pop_fp(struct path *path)
{
	transfer(&path->fp, TRANSFER_LOAD, path->sp);
	path->sp = plus(path->sp, 8);
}

static void apply(const struct instruction *insn, struct path *path)
{
	transfer(&path->fp, insn->fp_transfer, plus(path->sp, insn->fp_offset));
	transfer(&path->link, insn->link_transfer, plus(path->sp, insn->link_offset));
	switch (insn->effect) {
	case EFFECT_GROW:
		path->sp = plus(path->sp, -insn->value);
		break;
	case EFFECT_PUSH_FP:
		path->sp = plus(path->sp, -8);
		transfer(&path->fp, TRANSFER_STORE, path->sp);
		break;
	case EFFECT_LEAVE:
		path->sp = plus(path->fp.now, 0);
		pop_fp(path);
		break;
	case EFFECT_POP_FP:
		pop_fp(path);
		break;
	case EFFECT_FP_FROM_SP:
		path->fp.now = plus(path->sp, insn->value);
		break;
	case EFFECT_SP_FROM_FP:
		path->sp = plus(path->fp.now, insn->value);
		break;
	case EFFECT_LOSE_SP:
		path->sp.base = LOST;
		break;
	case EFFECT_LOSE_FP:
		path->fp.now.base = LOST;
		break;
	case EFFECT_CALL:
		path->link.now.base = LOST;
		path->sp_at_call = path->sp;
		path->call_count++;
		break;
	default:
		break;
	}
}

/* Running on from a call into the next function fails these checks. */
static bool is_sound_exit(const struct arch *arch, const struct path *path)
{
	const struct value *sp = &path->sp, *link = &path->link.now;

	if (sp->base == LOST || sp->offset < 0)
		return false;
	if (arch->link)
		return link->base == LINK || (link->in_memory && link->base == sp->base);
	return sp->base != path->sp_at_call.base || ((sp->offset - path->sp_at_call.offset) & 8);
}

static bool decode(struct search *s, uint64_t addr, struct instruction *insn)
{
	uint64_t into = addr - s->window_addr;

	if (into >= s->window_len || s->window_len - into < LONGEST_INSTRUCTION) {
		const struct region *region = space_code_at(s->space, addr);

		if (!region)
			return false;

		struct slice code = region->binary
					    ? binary_bytes_at(region->binary, addr - region->bias)
					    : (struct slice){ NULL, region->end - addr };

		s->window_addr = addr;
		s->window_len = MIN(code.len, sizeof(s->window));
		into = 0;
		if (!space_read_code(s->space, addr, s->window, s->window_len))
			s->window_len = 0;
	}
	return code_reader_of(s->space->arch)
		->decode((struct slice){ s->window + into, s->window_len - into }, addr, insn);
}

static bool is_new(struct search *s, const struct path *path)
{
	uint64_t *seen = map_slot(&s->seen, path->addr), before = *seen;
	uint64_t sp = (uint64_t)(path->sp.base + 1) << 32 | (uint32_t)path->sp.offset;

	if (!before)
		*seen = sp;
	else if (before != sp && !path->call_count)
		s->sp_varies = true; /* as in the loop that probes a large frame */
	return !before && s->seen.len < MAX_INSTRUCTIONS;
}

static void arrive(struct search *s, const struct path *path, bool by_jump)
{
	if (s->found && (by_jump || !s->by_jump))
		return;
	s->found = true;
	s->by_jump = by_jump;
	s->result = *path;
}

static void follow(struct search *s, struct path path)
{
	struct instruction insn;

	while (is_new(s, &path)) {
		if (path.addr == s->goal)
			arrive(s, &path, false);
		if (!decode(s, path.addr, &insn))
			return;
		if (insn.leaves_function && !s->goal && !s->seeks_frame_pop &&
		    is_sound_exit(s->space->arch, &path))
			arrive(s, &path, insn.effect != EFFECT_END);
		if (insn.effect == EFFECT_END || insn.effect == EFFECT_INDIRECT_JUMP)
			return;
		apply(&insn, &path);
		if (s->seeks_frame_pop && path.fp.now.in_memory && path.fp.now.base == FP &&
		    !path.fp.now.offset) {
			arrive(s, &path, false);
			return;
		}
		path.addr =
			insn.effect == EFFECT_JUMP ? (uint64_t)insn.value : path.addr + insn.len;
		if (insn.effect == EFFECT_CALL) {
			VEC_PUSH(&s->after_calls, path);
			return;
		}
		if (insn.effect == EFFECT_BRANCH) {
			VEC_PUSH(&s->branches, path);
			s->branches.items[s->branches.len - 1].addr = insn.value;
		}
	}
}

static bool run_search(struct search *s, uint64_t addr, bool after_call)
{
	struct path start = { .addr = addr,
			      .sp = { .base = SP },
			      .fp.now = { .base = FP },
			      .link.now = { .base = LINK } };

	if (after_call)
		apply(&(struct instruction){ .effect = EFFECT_CALL }, &start);
	VEC_PUSH(&s->after_calls, start);
	for (size_t next = 0; !s->found && next < s->after_calls.len; next++) {
		follow(s, s->after_calls.items[next]);
		while (s->branches.len)
			follow(s, s->branches.items[--s->branches.len]);
	}
	VEC_FREE(&s->branches);
	VEC_FREE(&s->after_calls);
	map_deinit(&s->seen);
	return s->found && !s->sp_varies;
}

/* How far the CFA lies above sp, at a function's entry and at its return. */
static int32_t pushed_by_call(const struct arch *arch)
{
	return arch->link ? 0 : 8;
}

struct rule *rule_from_way_out(struct space *space, uint64_t addr, bool interrupted)
{
	const struct arch *arch = space->arch;
	struct search s = { .space = space };

	if (!run_search(&s, addr, !interrupted))
		return NULL;

	const struct value sp = s.result.sp, fp = s.result.fp.now, link = s.result.link.now;
	int32_t cfa = sp.offset + pushed_by_call(arch);
	struct rule *rule = rule_create(1);

	rule->source = RULE_CODE;
	rule->is_proven = !s.result.call_count && !s.by_jump;
	rule->cfa = register_plus(sp.base == SP ? arch->sp : arch->fp, cfa);
	if (!arch->link)
		rule->return_addr = at_cfa(0, -8);
	else if (link.in_memory)
		rule->return_addr = at_cfa(0, link.offset - cfa);
	else
		rule->return_addr = register_plus(arch->link, 0);
	if (fp.in_memory && fp.base == sp.base)
		rule->saved[rule->saved_count++] = at_cfa(arch->fp, fp.offset - cfa);
	else if (!fp.in_memory && fp.base == FP)
		rule->kept = REG_BIT(arch->fp);
	return rule;
}

bool way_in_agrees(struct space *space, uint64_t entry, uint64_t addr, const struct rule *rule)
{
	struct search s = { .space = space, .goal = addr };

	if (!run_search(&s, entry, false))
		return false;

	struct value base = rule->cfa.base == space->arch->sp ? s.result.sp : s.result.fp.now;

	return base.base == SP && !base.in_memory &&
	       base.offset + rule->cfa.offset == pushed_by_call(space->arch);
}

struct rule *rule_from_way_in(struct space *space, uint64_t entry, uint64_t addr, bool interrupted)
{
	const struct arch *arch = space->arch;
	struct search s = { .space = space, .goal = addr };

	if (arch->link || !run_search(&s, entry, false) || s.result.call_count != !interrupted ||
	    s.result.sp.base != SP || s.result.sp.offset > 0)
		return NULL;

	const struct tracked_register *fp = &s.result.fp;
	struct rule *rule = rule_create(1);

	rule->source = RULE_CODE;
	rule->cfa = register_plus(arch->sp, pushed_by_call(arch) - s.result.sp.offset);
	rule->return_addr = at_cfa(0, -8);
	if (fp->now.base == FP && !fp->now.in_memory && !fp->now.offset)
		rule->kept = REG_BIT(arch->fp);
	else if (fp->slot.base == SP && fp->stored.base == FP && !fp->stored.in_memory)
		rule->saved[rule->saved_count++] = at_cfa(arch->fp, fp->slot.offset - 8);
	return rule;
}

bool way_out_pops_frame_record(struct space *space, uint64_t addr)
{
	struct search s = { .space = space, .seeks_frame_pop = true };

	run_search(&s, addr, false);
	return s.found;
}

/* Follows one path until it shows whether the frame is there, and queues its branches. */
static bool stays_inside_frame(struct search *s, struct path path)
{
	struct instruction insn;

	while (is_new(s, &path)) {
		if (!decode(s, path.addr, &insn))
			return false;
		switch (insn.effect) {
		case EFFECT_CALL:
		case EFFECT_POP_FP:
		case EFFECT_LEAVE:
			return true;
		case EFFECT_END:
			return !insn.leaves_function;
		case EFFECT_INDIRECT_JUMP:
			return insn.jumps_by_table;
		case EFFECT_PUSH_FP:
		case EFFECT_FP_FROM_SP:
		case EFFECT_LOSE_FP:
			return false;
		case EFFECT_BRANCH:
			VEC_PUSH(&s->branches, { .addr = insn.value });
			break;
		default:
			break;
		}
		path.addr =
			insn.effect == EFFECT_JUMP ? (uint64_t)insn.value : path.addr + insn.len;
	}
	return s->seen.len < MAX_INSTRUCTIONS;
}

bool way_out_is_inside_frame(struct space *space, uint64_t addr)
{
	struct search s = { .space = space };
	bool is_inside = true;

	VEC_PUSH(&s.branches, { .addr = addr });
	while (is_inside && s.branches.len)
		is_inside = stays_inside_frame(&s, s.branches.items[--s.branches.len]);
	VEC_FREE(&s.branches);
	map_deinit(&s.seen);
	return is_inside;
}
