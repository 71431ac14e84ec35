#include "unwind/walk/rule.h"

#include <dwarf.h>

#include "base/alloc.h"

struct rule *rule_create(size_t saved_capacity)
{
	return must_alloc(1, sizeof(struct rule) + saved_capacity * sizeof(struct location));
}

struct rule *rule_of_signal_frame(struct location cfa, const uint8_t *regs, int count)
{
	struct rule *rule = rule_create(count);

	rule->source = RULE_CFI; /* the kernel's layout is as certain */
	rule->is_signal_frame = rule->interrupts_caller = rule->switches_stack = true;
	rule->cfa = cfa;
	for (int i = 0; i < count; i++)
		rule->saved[rule->saved_count++] = at_cfa(regs ? regs[i] : i, 8 * i);
	rule->return_addr = at_cfa(0, 8 * count);
	return rule;
}

void rule_destroy(struct rule *rule)
{
	free(rule->cfa.ops);
	free(rule->return_addr.ops);
	for (size_t i = 0; i < rule->saved_count; i++)
		free(rule->saved[i].ops);
	free(rule);
}

/* The evaluator covers what compilers and C libraries put in CFI: there are no branches. */
struct value_stack {
	uint64_t values[32];
	size_t len;
	bool failed;
};

static void push(struct value_stack *stack, uint64_t value)
{
	if (stack->len == ARRAY_LEN(stack->values))
		stack->failed = true;
	else
		stack->values[stack->len++] = value;
}

static uint64_t pop(struct value_stack *stack)
{
	stack->failed |= stack->len == 0;
	return stack->len ? stack->values[--stack->len] : 0;
}

static enum eval_result read_register(const struct eval *e, uint64_t reg, uint64_t offset,
				      uint64_t *value)
{
	if (reg != e->pc_reg && !register_is_known(e->regs, reg))
		return EVAL_UNKNOWN_REG;
	*value = (reg == e->pc_reg ? e->regs->pc : e->regs->values[reg]) + offset;
	return EVAL_OK;
}

static enum eval_result apply_binary(uint8_t atom, uint64_t a, uint64_t b, uint64_t *value)
{
	switch (atom) {
	/* clang-format off */
	case DW_OP_plus:  *value = a + b; break;
	case DW_OP_minus: *value = a - b; break;
	case DW_OP_mul:   *value = a * b; break;
	case DW_OP_and:   *value = a & b; break;
	case DW_OP_or:    *value = a | b; break;
	case DW_OP_xor:   *value = a ^ b; break;
	case DW_OP_shl:   *value = b < 64 ? a << b : 0; break;
	case DW_OP_shr:   *value = b < 64 ? a >> b : 0; break;
	case DW_OP_eq:    *value = a == b; break;
	case DW_OP_ne:    *value = a != b; break;
	case DW_OP_ge:    *value = (int64_t)a >= (int64_t)b; break;
	case DW_OP_gt:    *value = (int64_t)a > (int64_t)b; break;
	case DW_OP_le:    *value = (int64_t)a <= (int64_t)b; break;
	case DW_OP_lt:    *value = (int64_t)a < (int64_t)b; break;
	/* clang-format on */
	default:
		return EVAL_INVALID;
	}
	return EVAL_OK;
}

/* Pops what the operation needs, and gives what it pushes. */
static enum eval_result apply(const Dwarf_Op *op, struct eval *e, struct value_stack *stack,
			      uint64_t *value)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		*value = op->atom - DW_OP_lit0;
		return EVAL_OK;
	case DW_OP_const1u ... DW_OP_consts:
		*value = op->number;
		return EVAL_OK;
	case DW_OP_breg0 ... DW_OP_breg31:
		return read_register(e, op->atom - DW_OP_breg0, op->number, value);
	case DW_OP_bregx:
		return read_register(e, op->number, op->number2, value);
	case DW_OP_call_frame_cfa:
		*value = e->cfa;
		return EVAL_OK;
	case DW_OP_plus_uconst:
		*value = pop(stack) + op->number;
		return EVAL_OK;
	case DW_OP_deref:
		return eval_read_word(e, pop(stack), value);
	case DW_OP_dup:
		*value = pop(stack);
		push(stack, *value);
		return EVAL_OK;
	case DW_OP_drop:
		pop(stack);
		*value = pop(stack);
		return EVAL_OK;
	default: {
		uint64_t b = pop(stack);

		return apply_binary(op->atom, pop(stack), b, value);
	}
	}
}

static enum eval_result eval_expression(const struct location *location, struct eval *e,
					uint64_t *value)
{
	struct value_stack stack = { .len = 0 };

	for (size_t i = 0; i < location->op_count; i++) {
		enum eval_result result = apply(&location->ops[i], e, &stack, value);

		if (stack.failed || result != EVAL_OK)
			return stack.failed ? EVAL_INVALID : result;
		push(&stack, *value);
	}
	*value = pop(&stack);
	return stack.failed ? EVAL_INVALID : EVAL_OK;
}

enum eval_result location_eval(const struct location *location, struct eval *e, uint64_t *value)
{
	switch (location->kind) {
	case LOCATION_AT_CFA:
		return eval_read_word(e, e->cfa + location->offset, value);
	case LOCATION_REGISTER:
		return read_register(e, location->base, location->offset, value);
	case LOCATION_EXPRESSION:
		return eval_expression(location, e, value);
	case LOCATION_AT_EXPRESSION: {
		enum eval_result result = eval_expression(location, e, value);

		return result == EVAL_OK ? eval_read_word(e, *value, value) : result;
	}
	default:
		return EVAL_INVALID;
	}
}
