#include "unwind/walk/walk.h"

#include "unwind/walk/hotspot.h"
#include "unwind/walk/way_out.h"

#define WORD sizeof(uint64_t)
#define X86_64_PC_COLUMN 16
#define MAX_STARTER_FRAME (8 * WORD)
#define MAX_STACK_SWITCHES 1000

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
	bool sp_is_too_low; /* an aarch64 frame record does not tell where its frame ends */
	const struct region *region;

	bool has_fresh_map; /* the perf map was refreshed for this walk */
	bool has_passed_signal;
	unsigned used_go_notes; /* a bit for each enum go_switch_kind */
	unsigned stack_switches;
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
	AUTO_RULE rule = code_reader_of(w->arch)->signal_return_rule(w->space, addr);

	return rule != NULL;
}

static bool is_return_addr(struct walker *w, uint64_t addr)
{
	uint64_t target;

	return call_before(w, addr, &target) != CALL_NONE || is_signal_return(w, addr);
}

static void cast_doubt(struct walker *w, enum stack_end doubt)
{
	if (!w->certain_len) {
		w->certain_len = w->out->frames.len;
		w->doubt = doubt;
	}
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
	if (call != CALL_DIRECT || target != entry)
		cast_doubt(w, doubt);
	return true;
}

/* The same for a rule that was read off the code. It learns which calls lead here. */
static bool check_code_rule(struct walker *w, struct rule *rule, uint64_t return_addr)
{
	uint64_t target, bias = w->region->bias;
	enum call_kind call = call_before(w, return_addr, &target);

	if (rule->is_proven)
		return call != CALL_NONE || is_signal_return(w, return_addr);
	if (call == CALL_DIRECT && target - bias != rule->entry &&
	    target - bias != rule->refuted_entry && space_code_at(w->space, target) == w->region) {
		bool agrees = way_in_agrees(w->space, target, w->regs.pc, rule);

		*(agrees ? &rule->entry : &rule->refuted_entry) = target - bias;
	}
	return check_return_addr(w, return_addr, rule->entry + bias, STACK_NO_RULE);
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
	if (rule->cfa.kind != LOCATION_REGISTER || rule->return_addr.kind != LOCATION_AT_CFA ||
	    rule->switches_stack || !w->region->binary)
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

/* Where sp is not exact, the frame is found by its own record, at which fp points. */
static enum eval_result cfa_from_frame_record(const struct walker *w, const struct rule *rule,
					      struct eval *e)
{
	if (rule->is_signal_frame || rule->return_addr.kind != LOCATION_AT_CFA)
		return EVAL_INVALID;
	for (const struct location *saved = rule->saved; saved < rule->saved + rule->saved_count;
	     saved++) {
		if (saved->reg == w->arch->fp && saved->kind == LOCATION_AT_CFA &&
		    (int64_t)saved->offset + (int)WORD == rule->return_addr.offset) {
			e->cfa = w->regs.values[w->arch->fp] - saved->offset;
			return EVAL_OK;
		}
	}
	return EVAL_INVALID;
}

static enum stack_end step_by_rule(struct walker *w, struct rule *rule, struct registers *caller)
{
	struct eval e = { .snap = w->snap,
			  .regs = &w->regs,
			  .pc_reg = w->arch == &arch_x86_64 ? X86_64_PC_COLUMN : MAX_REGS };

	if (rule->source == RULE_NONE || rule->source == RULE_DEAD_END)
		return STACK_NO_RULE;
	if (rule->return_addr.kind == LOCATION_UNDEFINED)
		return STACK_COMPLETE;
	/* A function that has made a call has its return address in memory. */
	if (rule->return_addr.kind == LOCATION_REGISTER && !w->interrupted)
		return STACK_NO_RULE;

	enum eval_result result = w->sp_is_too_low && rule->cfa.base != w->arch->fp
					  ? cfa_from_frame_record(w, rule, &e)
					  : location_eval(&rule->cfa, &e, &e.cfa);

	if (result == EVAL_UNKNOWN_REG)
		result = derive_cfa(w, rule, &e);
	if (result == EVAL_OK)
		result = location_eval(&rule->return_addr, &e, &caller->pc);
	if (result != EVAL_OK)
		return end_of(result);
	if (rule->source == RULE_CODE && !check_code_rule(w, rule, caller->pc))
		return STACK_NO_RULE;
	restore_registers(w, rule, &e, caller);
	w->sp_is_too_low = false;
	return GO_ON;
}

/* Whether the code from a direct call's target on leads here, and makes a frame record. */
static bool is_own_frame_record(struct walker *w, uint64_t return_addr)
{
	const struct rule by_record = { .cfa = register_plus(w->arch->fp, 2 * WORD) };
	uint64_t entry;

	return call_before(w, return_addr, &entry) == CALL_DIRECT &&
	       way_in_agrees(w->space, entry, w->regs.pc, &by_record);
}

static bool has_return_addr_in_register(struct walker *w)
{
	uint64_t target;

	for (unsigned reg = 0; reg < w->arch->reg_count; reg++)
		if (register_is_known(&w->regs, reg) &&
		    call_before(w, w->regs.values[reg], &target) != CALL_NONE)
			return true;
	return false;
}

/*
 * A function without a frame pointer leaves its caller's in the register, and following that
 * would skip a frame. Its own return address would then lie below the frame record, or be in a
 * register: the link register, or the one in which V8 keeps it while it drops a call's arguments.
 */
static bool may_skip_a_frame(struct walker *w, uint64_t record, uint64_t return_addr)
{
	uint64_t word, target;

	if (w->arch->link && w->interrupted)
		return true;
	/* Where sp is too low, the words above it are the callee's. */
	for (uint64_t addr = sp_of(w); addr < record && !w->sp_is_too_low; addr += WORD)
		if (!snapshot_read_word(w->snap, addr, &word) ||
		    call_before(w, word, &target) != CALL_NONE)
			return !is_own_frame_record(w, return_addr);
	/* A register may also hold one that is left over from a call that has returned. */
	return w->interrupted && has_return_addr_in_register(w) &&
	       !way_out_pops_frame_record(w->space, w->regs.pc) &&
	       !is_own_frame_record(w, return_addr);
}

/* `is_own` says that the record is known to be this frame's. */
static enum stack_end step_by_frame_pointer(struct walker *w, bool is_own, struct registers *caller)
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
	if (is_own ? !is_return_addr(w, caller->pc)
		   : may_skip_a_frame(w, record, caller->pc) ||
			     !check_return_addr(w, caller->pc, 0, STACK_NO_RULE))
		return STACK_NO_RULE;
	if (!w->region->binary && record >= sp_of(w) + HOTSPOT_METHOD_SLOT)
		snapshot_read_word(w->snap, record - HOTSPOT_METHOD_SLOT,
				   VEC_SLOT(&w->out->method_words, w->out->frames.len - 1));
	caller->known = 0;
	register_set(caller, w->arch->fp, callers_fp);
	register_set(caller, w->arch->sp, record + 2 * WORD);
	w->sp_is_too_low = w->arch->link;
	return GO_ON;
}

/*
 * musl starts a thread from a small function that has no symbol and never returns. A frame between
 * it and the thread's first call would have left a return address on the way.
 */
static bool step_to_first_call(struct walker *w, struct registers *caller)
{
	uint64_t addr = sp_of(w), word, target;

	do {
		if (addr - sp_of(w) == MAX_STARTER_FRAME ||
		    !snapshot_read_word(w->snap, addr, &word))
			return false;
		addr += WORD;
	} while (call_before(w, word, &target) == CALL_NONE);

	const struct region *region = space_code_at(w->space, word - 1);

	if (!region || !region->binary)
		return false;

	const struct rule *rule = rulebook_find(w->book, w->space, region, word, false);

	if (rule->source != RULE_CODE || rule->return_addr.kind != LOCATION_UNDEFINED)
		return false;
	caller->pc = word;
	register_set(caller, w->arch->sp, addr);
	return true;
}

/* Whether the frame's way out goes through the record at which fp points. */
static bool leaves_by_frame_record(struct walker *w, const struct generated_place *place)
{
	const struct rule *rule = place->way_out;
	uint64_t top;

	if (w->arch->link || !register_is_known(&w->regs, w->arch->fp))
		return false;
	if (rule && rule->cfa.base == w->arch->sp)
		return sp_of(w) + rule->cfa.offset == w->regs.values[w->arch->fp] + 2 * WORD &&
		       rule->saved_count;
	/* The function, or the routine that it has called to make its frame, may just have begun.
	 */
	return place->pops_record &&
	       (w->out->frames.len > 2 ||
		(snapshot_read_word(w->snap, sp_of(w), &top) && !is_return_addr(w, top)));
}

static enum stack_end step_in_generated_code(struct walker *w, struct registers *caller)
{
	if (!w->has_fresh_map)
		space_refresh_perf_map(w->space);
	w->has_fresh_map = true;

	const struct generated_place *place =
		generated_place_at(&w->book->generated, w->space, w->regs.pc, w->interrupted);
	struct rule *way_out = place->way_out;

	if (place->owns_record || leaves_by_frame_record(w, place))
		return step_by_frame_pointer(w, true, caller);
	/* The frame has no record: not yet, no longer or, if the compiler keeps none, never. */
	if (way_out && (way_out->cfa.base == w->arch->sp || w->arch->link) &&
	    step_by_rule(w, way_out, caller) == GO_ON)
		return GO_ON;
	if (place->way_in && step_by_rule(w, place->way_in, caller) == GO_ON)
		return GO_ON;
	return step_by_frame_pointer(w, false, caller);
}

/*
 * The runtime's note may be that of another frame, as when one such function runs below another.
 * So it counts once, and only if it leads to a direct call of this function.
 */
static bool step_by_go_note(struct walker *w, const struct rule *rule, struct registers *caller)
{
	const struct go_switch *note = &w->snap->go;
	uint64_t cfa = note->saved_sp + rule->go_depth, return_addr, target;

	/* Before the clock's function makes its note, and after it, it is on its caller's stack. */
	if (rule->go_switch == GO_SWITCH_CLOCK)
		cfa = note->clock_sp ?: w->interrupted ? sp_of(w) + rule->go_depth : 0;
	if (!note->is_known || w->has_passed_signal || w->used_go_notes & 1U << rule->go_switch ||
	    !snapshot_read_word(w->snap, cfa - WORD, &return_addr) ||
	    call_before(w, return_addr, &target) != CALL_DIRECT ||
	    target != rule->entry + w->region->bias)
		return false;
	w->used_go_notes |= 1U << rule->go_switch;
	*caller = (struct registers){ .pc = return_addr };
	register_set(caller, w->arch->sp, cfa);
	return true;
}

static enum stack_end step_across_go_switch(struct walker *w, struct rule *rule,
					    struct registers *caller)
{
	if (step_by_go_note(w, rule, caller))
		return GO_ON;

	enum stack_end end = step_by_rule(w, rule, caller);

	if (end == GO_ON || w->snap->go.is_known || w->has_passed_signal)
		return end;
	w->out->go_switch_pc = w->regs.pc;
	return STACK_PAST_COPY;
}

static enum stack_end find_caller(struct walker *w, struct rule *rule, struct registers *caller)
{
	if (!rule)
		return step_in_generated_code(w, caller);
	if (rule->go_switch)
		return step_across_go_switch(w, rule, caller);
	if (rule->source != RULE_NONE) {
		enum stack_end end = step_by_rule(w, rule, caller);

		if (end != STACK_NO_RULE || rule->source != RULE_CODE ||
		    !register_is_known(&w->regs, w->arch->fp))
			return end;
	}
	if (!w->interrupted && !w->arch->link && step_to_first_call(w, caller))
		return GO_ON;
	return step_by_frame_pointer(w, false, caller);
}

/* Adds the current frame, and moves to its caller. `rule` may be NULL. */
static enum stack_end step_with(struct walker *w, struct rule *rule)
{
	static const struct rule plain;
	const struct rule *traits = rule ? rule : &plain;

	if (traits->is_no_return_addr)
		return STACK_BAD_ADDRESS;
	VEC_PUSH(&w->out->frames, { .addr = w->regs.pc,
				    .module = w->region ? w->region->module : 0,
				    .flags = (w->interrupted ? FRAME_INTERRUPTED : 0) |
					     (traits->is_signal_frame ? FRAME_SIGNAL : 0) });
	if (!w->region)
		return STACK_BAD_ADDRESS;

	struct registers caller = w->regs;
	enum stack_end end = find_caller(w, rule, &caller);

	if (end != GO_ON)
		return end;

	/* A handler may have run on another stack; a leaf may have no frame at all. */
	uint64_t callers_sp = caller.values[w->arch->sp];

	if (traits->switches_stack || traits->go_switch ? ++w->stack_switches > MAX_STACK_SWITCHES
							: callers_sp < sp_of(w) + !w->interrupted)
		return STACK_NO_PROGRESS;
	if (w->out->frames.len >= MAX_STACK_DEPTH)
		return STACK_DEPTH_LIMIT;
	caller.pc &= w->arch->code_addr_mask;
	w->regs = caller;
	w->interrupted = traits->interrupts_caller;
	w->has_passed_signal |= traits->is_signal_frame;
	return GO_ON;
}

/* A core holds no code of a file, so without that file nothing can refute a return into it. */
static bool may_follow_call(struct walker *w, uint64_t pc)
{
	uint64_t target;
	uint8_t byte;

	return call_before(w, pc, &target) != CALL_NONE ||
	       (w->region->path && !space_read_code(w->space, pc - 1, &byte, 1));
}

static enum stack_end step(struct walker *w)
{
	uint64_t pc = w->regs.pc, addr = lookup_addr(pc, w->interrupted);

	if (!w->region || addr < w->region->start || addr >= w->region->end)
		w->region = space_code_at(w->space, addr);
	if (w->region && w->region->binary)
		return step_with(w,
				 rulebook_find(w->book, w->space, w->region, pc, w->interrupted));
	if (w->region && !w->interrupted && may_follow_call(w, pc))
		return step_with(w, NULL);

	/* A trampoline may begin a page of its own, as under an emulator. */
	AUTO_RULE signal_return = code_reader_of(w->arch)->signal_return_rule(w->space, pc);

	if (signal_return)
		w->region = space_code_at(w->space, pc);
	return signal_return || w->interrupted ? step_with(w, signal_return) : STACK_BAD_ADDRESS;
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
			    .interrupted = !snap->is_in_call };

	out->frames.len = out->method_words.len = 0;
	out->go_switch_pc = 0;
	do
		out->end = step(&w);
	while (out->end == GO_ON);
	out->last_sp = sp_of(&w);
	if (out->end != STACK_COMPLETE && w.certain_len) {
		out->frames.len = w.certain_len;
		if (out->end != STACK_PAST_COPY && out->end != STACK_UNKNOWN_REG)
			out->end = w.doubt;
	}
}
