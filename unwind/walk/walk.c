#include "unwind/walk/walk.h"

#define WORD sizeof(uint64_t)
#define X86_64_PC_COLUMN 16
#define MAX_SIGNAL_FRAMES 1000

/* What a step returns when there is a caller. No walk ends that way. */
#define GO_ON STACK_UNREAD

struct walker {
	struct rulebook *book;
	struct space *space;
	const struct arch *arch;
	const struct snapshot *snap;
	struct walk *out;

	/* The current frame */
	struct registers regs;
	bool interrupted;
	const struct region *region;

	unsigned signal_frames;
	/*
	 * After a step that nothing proved: how many frames came before it, and what to report if
	 * the walk then fails to reach the outermost frame.
	 */
	size_t certain_len;
	enum stack_end doubt;
};

static uint64_t sp_of(const struct walker *w)
{
	return w->regs.values[w->arch->sp];
}

static uint64_t elf_addr_of(const struct walker *w)
{
	return lookup_addr(w->regs.pc, w->interrupted) - w->region->bias;
}

static enum call_kind call_before(struct walker *w, uint64_t return_addr, uint64_t *target)
{
	return code_reader_of(w->arch)->call_before(w->space, return_addr & w->arch->code_addr_mask,
						    target);
}

static bool is_signal_return(struct walker *w, uint64_t addr)
{
	const struct region *region = space_code_at(w->space, addr - 1);

	return region && region->binary &&
	       rulebook_find(w->book, w->space, region, addr, false)->is_signal_frame;
}

/*
 * Checks a return address that did not come from CFI alone. A direct call to `entry` proves it.
 * Any other call may lead here too, through a PLT or a tail call, and leaves a doubt.
 */
static bool check_return_addr(struct walker *w, uint64_t return_addr, uint64_t entry,
			      enum stack_end doubt)
{
	uint64_t target;
	enum call_kind call = call_before(w, return_addr, &target);

	if (call == CALL_NONE && !is_signal_return(w, return_addr))
		return false;
	if ((call != CALL_DIRECT || target != entry) && !w->certain_len) {
		w->certain_len = w->out->frames.len;
		w->doubt = doubt;
	}
	return true;
}

static enum stack_end end_of(enum eval_result result)
{
	if (result == EVAL_UNKNOWN_REG)
		return STACK_UNKNOWN_REG;
	return result == EVAL_PAST_COPY ? STACK_PAST_COPY : STACK_NO_RULE;
}

/*
 * For a frame that alloca() has grown. If only direct calls lead to the function and just one
 * word of the stack returns from such a call, that word is its return address. A second one is
 * a recursive call or a leftover, and the two cannot be told apart.
 */
static enum eval_result find_only_return_slot(struct walker *w, uint64_t entry, uint64_t *slot)
{
	const struct region *stack = space_region_at(w->space, sp_of(w));
	size_t found = 0;

	for (uint64_t addr = sp_of(w); stack && addr < stack->end; addr += WORD) {
		uint64_t word, target;

		if (!snapshot_read_word(w->snap, addr, &word))
			return EVAL_PAST_COPY;
		if (word > w->region->start && word <= w->region->end &&
		    call_before(w, word, &target) == CALL_DIRECT && target == entry) {
			*slot = addr;
			found++;
		}
	}
	return found == 1 ? EVAL_OK : EVAL_UNKNOWN_REG;
}

/* /proc gives no frame pointer, so the CFA must come from sp and the function's code. */
static enum eval_result derive_cfa(struct walker *w, struct rule *rule, struct eval *e)
{
	if (rule->cfa.kind != LOCATION_REGISTER || rule->return_addr.kind != LOCATION_AT_CFA)
		return EVAL_UNKNOWN_REG;

	const struct frame_size *size =
		rulebook_frame_size(w->book, w->arch, w->region->binary, elf_addr_of(w), rule);
	uint64_t entry = size->entry + w->region->bias;
	uint64_t slot = sp_of(w) + size->depth + rule->return_addr.offset, return_addr;
	enum eval_result result = size->depth ? EVAL_OK : EVAL_UNKNOWN_REG;

	if (size->only_called_directly)
		result = find_only_return_slot(w, entry, &slot);
	if (result == EVAL_OK)
		result = eval_read_word(e, slot, &return_addr);
	if (result != EVAL_OK)
		return result;
	e->cfa = slot - rule->return_addr.offset;
	return check_return_addr(w, return_addr, entry, STACK_UNKNOWN_REG) ? EVAL_OK
									   : EVAL_UNKNOWN_REG;
}

static void restore_registers(const struct walker *w, const struct rule *rule, struct eval *e,
			      struct registers *caller)
{
	caller->known &= rule->kept;
	register_set(caller, w->arch->sp, e->cfa);
	for (const struct location *saved = rule->saved; saved < rule->saved + rule->saved_count;
	     saved++) {
		uint64_t value;
		enum eval_result result = location_eval(saved, e, &value);

		if (result == EVAL_OK)
			register_set(caller, saved->reg, value);
		else if (result == EVAL_PAST_COPY && w->interrupted && e->missing_addr < sp_of(w))
			/* In an epilogue the CFI still names the slot of a register already popped.
			 */
			caller->known |= w->regs.known & REG_BIT(saved->reg);
	}
}

static enum stack_end step_by_rule(struct walker *w, struct rule *rule, struct registers *caller)
{
	struct eval e = { .snap = w->snap,
			  .regs = &w->regs,
			  .pc_reg = w->arch == &arch_x86_64 ? X86_64_PC_COLUMN : MAX_REGS };

	if (rule->return_addr.kind == LOCATION_UNDEFINED)
		return STACK_COMPLETE;

	enum eval_result result = location_eval(&rule->cfa, &e, &e.cfa);

	if (result == EVAL_UNKNOWN_REG)
		result = derive_cfa(w, rule, &e);
	if (result == EVAL_OK)
		result = location_eval(&rule->return_addr, &e, &caller->pc);
	if (result != EVAL_OK)
		return end_of(result);
	if (rule->source == RULE_CODE &&
	    !check_return_addr(w, caller->pc, rule->entry + w->region->bias, STACK_NO_RULE))
		return STACK_NO_RULE;
	restore_registers(w, rule, &e, caller);
	return GO_ON;
}

/* Whether the code from a direct call's target on leads here, with a frame of this size. */
static bool is_own_frame_record(struct walker *w, uint64_t record, uint64_t return_addr)
{
	const struct code_reader *reader = code_reader_of(w->arch);
	uint64_t entry;

	if (!w->region->binary || !reader->rule_from_code ||
	    call_before(w, return_addr, &entry) != CALL_DIRECT || entry < w->region->start ||
	    entry > w->regs.pc)
		return false;

	struct code_range function = { entry - w->region->bias, elf_addr_of(w) + 16 };
	struct rule *rule = reader->rule_from_code(w->region->binary, function, elf_addr_of(w));
	struct eval e = { .snap = w->snap, .regs = &w->regs, .pc_reg = MAX_REGS };
	bool is_own = rule && location_eval(&rule->cfa, &e, &e.cfa) == EVAL_OK &&
		      e.cfa == record + 2 * WORD;

	if (rule)
		rule_destroy(rule);
	return is_own;
}

/*
 * A function without a frame pointer leaves its caller's in the register, and following that
 * would skip a frame. Its own return address would then lie below the frame record.
 */
static bool has_return_addr_below(struct walker *w, uint64_t record)
{
	uint64_t word, target;

	for (uint64_t addr = sp_of(w); addr < record; addr += WORD)
		if (!snapshot_read_word(w->snap, addr, &word) ||
		    call_before(w, word, &target) != CALL_NONE)
			return true;
	return false;
}

static enum stack_end step_by_frame_pointer(struct walker *w, struct registers *caller)
{
	if (!register_is_known(&w->regs, w->arch->fp))
		return STACK_UNKNOWN_REG;

	const struct region *stack = space_region_at(w->space, sp_of(w));
	uint64_t record = w->regs.values[w->arch->fp], callers_fp;

	if (!stack || record % WORD || record < sp_of(w) || record > stack->end - 2 * WORD)
		return STACK_NO_RULE;
	if (!snapshot_read_word(w->snap, record, &callers_fp) ||
	    !snapshot_read_word(w->snap, record + WORD, &caller->pc))
		return STACK_PAST_COPY;
	if (has_return_addr_below(w, record) && !is_own_frame_record(w, record, caller->pc))
		return STACK_NO_RULE;
	if (!check_return_addr(w, caller->pc, 0, STACK_NO_RULE))
		return STACK_NO_RULE;
	caller->known = 0;
	register_set(caller, w->arch->fp, callers_fp);
	register_set(caller, w->arch->sp, record + 2 * WORD);
	return GO_ON;
}

/* Adds the current frame, and moves to its caller. */
static enum stack_end step(struct walker *w)
{
	struct rule *rule = NULL;

	w->region = space_code_at(w->space, lookup_addr(w->regs.pc, w->interrupted));
	if (!w->region && !w->interrupted)
		return STACK_BAD_ADDRESS;
	if (w->region && w->region->binary)
		rule = rulebook_find(w->book, w->space, w->region, w->regs.pc, w->interrupted);

	bool is_signal_frame = rule && rule->is_signal_frame;

	VEC_PUSH(&w->out->frames, { .addr = w->regs.pc,
				    .module = w->region ? w->region->module : 0,
				    .flags = (w->interrupted ? FRAME_INTERRUPTED : 0) |
					     (is_signal_frame ? FRAME_SIGNAL : 0) });
	if (!w->region)
		return STACK_BAD_ADDRESS;

	struct registers caller = w->regs;
	enum stack_end end = rule && rule->source != RULE_NONE ? step_by_rule(w, rule, &caller)
							       : step_by_frame_pointer(w, &caller);

	if (end != GO_ON)
		return end;

	/* A handler may have run on another stack; a leaf may have no frame at all. */
	uint64_t callers_sp = caller.values[w->arch->sp];

	if (is_signal_frame ? ++w->signal_frames > MAX_SIGNAL_FRAMES
			    : callers_sp < sp_of(w) + !w->interrupted)
		return STACK_NO_PROGRESS;
	if (w->out->frames.len >= MAX_STACK_DEPTH)
		return STACK_DEPTH_LIMIT;
	caller.pc &= w->arch->code_addr_mask;
	w->regs = caller;
	w->interrupted = is_signal_frame;
	return GO_ON;
}

void walk_stack(struct rulebook *book, struct space *space, const struct snapshot *snap,
		struct walk *out)
{
	struct walker w = { .book = book,
			    .space = space,
			    .arch = space->arch,
			    .snap = snap,
			    .out = out,
			    .regs = snap->regs,
			    .interrupted = true };

	out->frames.len = 0;
	do
		out->end = step(&w);
	while (out->end == GO_ON);
	out->last_sp = sp_of(&w);
	if (out->end != STACK_COMPLETE && w.certain_len) {
		out->frames.len = w.certain_len;
		if (out->end != STACK_PAST_COPY)
			out->end = w.doubt;
	}
}
