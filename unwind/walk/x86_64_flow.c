#include "unwind/walk/x86_64_flow.h"

#include "unwind/code/instruction.h"

struct instructions {
	VEC(struct instruction) list;
};

#define MAX_FUNCTION_SIZE MIB
#define MAX_FRAME_SIZE (1 << 30)
#define MAX_RESTARTS 200
#define NOWHERE SIZE_MAX

struct state {
	struct frame_shape shape;
	int32_t limit; /* r11, like the distances in the shape */
	bool reached;
	/*
	 * The call that this instruction directly follows, if that is how it was reached. Nothing
	 * in the code says that a call never returns; only a contradiction reveals it.
	 */
	size_t after_call;
};

struct flow {
	struct instructions code; /* ascending */
	struct state *states;
	VEC(size_t) pending;
	struct state at_switch; /* at the indirect jump with the deepest frame */
	bool must_restart;
};

/* Appends the instructions of `range`, as far as they can be decoded. */
static void decode_range(const struct binary *binary, struct code_range range,
			 struct instructions *out)
{
	struct slice code = binary_bytes_at(binary, range.start);
	struct instruction insn;

	code.len = MIN(code.len, range.end - range.start);
	for (uint64_t at = range.start; x86_64_read_instruction(code, at, &insn); at += insn.len) {
		VEC_PUSH(&out->list, insn);
		code = slice_between(code.ptr + insn.len, slice_end(code));
	}
}

static size_t index_at(const struct flow *flow, uint64_t elf_addr)
{
	for (size_t low = 0, high = flow->code.list.len; low < high;) {
		size_t middle = (low + high) / 2;
		const struct instruction *insn = &flow->code.list.items[middle];

		if (elf_addr < insn->elf_addr)
			high = middle;
		else if (elf_addr >= insn->elf_addr + insn->len)
			low = middle + 1;
		else
			return middle;
	}
	return NOWHERE;
}

static int32_t lowered(int32_t distance, int64_t amount)
{
	bool fits = distance && amount > -distance && amount < MAX_FRAME_SIZE - distance;

	return fits ? (int32_t)(distance + amount) : 0;
}

static int32_t agreed(int32_t a, int32_t b)
{
	return a == b ? a : 0;
}

static void arrive(struct flow *flow, uint64_t elf_addr, const struct state *incoming)
{
	size_t index = index_at(flow, elf_addr);

	if (index == NOWHERE || flow->code.list.items[index].elf_addr != elf_addr)
		return;

	struct state *state = &flow->states[index];
	struct frame_shape *shape = &state->shape;
	struct frame_shape before = *shape;

	if (!state->reached) {
		*state = *incoming;
		VEC_PUSH(&flow->pending, index);
		return;
	}
	if (shape->sp && incoming->shape.sp && shape->sp != incoming->shape.sp) {
		if (incoming->after_call != NOWHERE)
			return;
		if (state->after_call != NOWHERE) {
			flow->code.list.items[state->after_call].effect = EFFECT_END;
			flow->must_restart = true;
			return;
		}
	}
	shape->sp = agreed(shape->sp, incoming->shape.sp);
	shape->fp = agreed(shape->fp, incoming->shape.fp);
	shape->saved_fp = agreed(shape->saved_fp, incoming->shape.saved_fp);
	shape->fp_is_callers &= incoming->shape.fp_is_callers;
	if (shape->sp != before.sp || shape->fp != before.fp ||
	    shape->saved_fp != before.saved_fp || shape->fp_is_callers != before.fp_is_callers)
		VEC_PUSH(&flow->pending, index);
}

static void pop_frame_pointer(struct frame_shape *shape)
{
	shape->fp_is_callers = shape->sp && shape->sp == shape->saved_fp;
	if (shape->fp_is_callers)
		shape->saved_fp = 0;
	shape->fp = 0;
	shape->sp = lowered(shape->sp, -8);
}

static void apply(const struct instruction *insn, struct state *state)
{
	struct frame_shape *shape = &state->shape;

	switch (insn->effect) {
	case EFFECT_PUSH_FP:
		shape->sp = lowered(shape->sp, 8);
		if (shape->fp_is_callers && !shape->saved_fp)
			shape->saved_fp = shape->sp;
		break;
	case EFFECT_GROW:
		shape->sp = lowered(shape->sp, insn->value);
		break;
	case EFFECT_LEAVE:
		shape->sp = shape->fp;
		pop_frame_pointer(shape);
		break;
	case EFFECT_POP_FP:
		pop_frame_pointer(shape);
		break;
	case EFFECT_FP_FROM_SP:
	case EFFECT_LOSE_FP:
		shape->fp = insn->effect == EFFECT_LOSE_FP ? 0 : lowered(shape->sp, -insn->value);
		shape->fp_is_callers = false;
		break;
	case EFFECT_SP_FROM_FP:
		shape->sp = lowered(shape->fp, -insn->value);
		break;
	case EFFECT_LOSE_SP:
		shape->sp = 0;
		break;
	case EFFECT_LIMIT_FROM_SP:
		state->limit = lowered(shape->sp, -insn->value);
		break;
	case EFFECT_GROW_LIMIT:
		state->limit = lowered(state->limit, insn->value);
		break;
	case EFFECT_CALL:
		state->limit = 0;
		break;
	default:
		break;
	}
}

static void visit(struct flow *flow, size_t index)
{
	const struct instruction *insn = &flow->code.list.items[index];
	struct state state = flow->states[index];

	apply(insn, &state);
	if (insn->effect != EFFECT_PADDING)
		state.after_call = insn->effect == EFFECT_CALL ? index : NOWHERE;

	if (insn->effect == EFFECT_BRANCH && index && insn[-1].effect == EFFECT_COMPARE_LIMIT &&
	    (uint64_t)insn->value < insn->elf_addr)
		state.shape.sp = state.limit; /* the end of a probing loop */
	else if (insn->effect == EFFECT_BRANCH || insn->effect == EFFECT_JUMP)
		arrive(flow, insn->value, &state);

	if (insn->effect == EFFECT_INDIRECT_JUMP) {
		int32_t deepest = flow->at_switch.shape.sp;

		/* The others are tail calls, made once the frame is gone. */
		if (!flow->at_switch.reached || !state.shape.sp ||
		    (deepest && state.shape.sp > deepest))
			flow->at_switch = state;
	} else if (insn->effect != EFFECT_JUMP && insn->effect != EFFECT_END) {
		arrive(flow, insn->elf_addr + insn->len, &state);
	}
}

static void drain(struct flow *flow)
{
	while (flow->pending.len && !flow->must_restart)
		visit(flow, flow->pending.items[--flow->pending.len]);
}

static void follow_from(struct flow *flow, uint64_t entry)
{
	struct state state = { .shape = { .sp = 8, .fp_is_callers = true },
			       .reached = true,
			       .after_call = NOWHERE };

	memset(flow->states, 0, flow->code.list.len * sizeof(*flow->states));
	flow->pending.len = 0;
	flow->at_switch.reached = flow->must_restart = false;
	arrive(flow, entry, &state);
	drain(flow);

	/* Jump tables are not read: what no other path reaches is taken for a case of the switch.
	 */
	for (size_t i = 0; i < flow->code.list.len && flow->at_switch.reached; i++) {
		const struct instruction *insn = &flow->code.list.items[i];

		if (!flow->states[i].reached && insn->effect != EFFECT_PADDING) {
			arrive(flow, insn->elf_addr, &flow->at_switch);
			drain(flow);
		}
	}
}

static void decode_part(const struct binary *binary, struct code_range part, struct flow *flow)
{
	if (part.start < part.end && part.end - part.start <= MAX_FUNCTION_SIZE)
		decode_range(binary, part, &flow->code);
}

bool x86_64_frame_shape(const struct binary *binary, struct code_range function,
			struct code_range cold, uint64_t elf_addr, struct frame_shape *shape)
{
	struct flow flow = { .must_restart = true };
	bool cold_first = cold.start < function.start;

	decode_part(binary, cold_first ? cold : function, &flow);
	decode_part(binary, cold_first ? function : cold, &flow);
	flow.states = must_alloc(flow.code.list.len, sizeof(*flow.states));

	size_t index = index_at(&flow, elf_addr);

	for (int i = 0; index != NOWHERE && flow.must_restart && i < MAX_RESTARTS; i++)
		follow_from(&flow, function.start);

	bool found = !flow.must_restart && flow.states[index].reached;

	if (found)
		*shape = flow.states[index].shape;
	free(flow.states);
	VEC_FREE(&flow.pending);
	VEC_FREE(&flow.code.list);
	return found;
}
