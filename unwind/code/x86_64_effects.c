/* What an x86-64 instruction does to the stack frame. */
#include "unwind/arch.h"
#include "unwind/code/instruction.h"
#include "unwind/code/x86_64_decoder.h"

static bool is_register(const cs_x86 *x86, int index, x86_reg reg)
{
	return index < x86->op_count && x86->operands[index].type == X86_OP_REG &&
	       x86->operands[index].reg == reg;
}

static bool is_immediate(const cs_x86 *x86, int index, int64_t *value)
{
	if (index >= x86->op_count || x86->operands[index].type != X86_OP_IMM)
		return false;
	*value = x86->operands[index].imm;
	return true;
}

/* Whether it is `mov to, from` or `lea to, [from + offset]`. */
static bool copies(const cs_insn *insn, x86_reg to, x86_reg from, int64_t *offset)
{
	const cs_x86 *x86 = &insn->detail->x86;
	const x86_op_mem *source = &x86->operands[1].mem;

	if (!is_register(x86, 0, to))
		return false;
	*offset = insn->id == X86_INS_LEA ? source->disp : 0;
	if (insn->id == X86_INS_LEA)
		return source->base == from && source->index == X86_REG_INVALID;
	return insn->id == X86_INS_MOV && is_register(x86, 1, from);
}

/* Whether it lowers `reg` by a constant, which may be negative. */
static bool lowers(const cs_insn *insn, x86_reg reg, int64_t *amount)
{
	const cs_x86 *x86 = &insn->detail->x86;
	bool has_constant = is_register(x86, 0, reg) && is_immediate(x86, 1, amount);

	if (has_constant && insn->id == X86_INS_SUB)
		return true;
	if (!(has_constant && insn->id == X86_INS_ADD) && !copies(insn, reg, reg, amount))
		return false;
	*amount = (int64_t) - (uint64_t)*amount;
	return true;
}

static enum effect effect_of_writes(const struct x86_64_instruction *insn)
{
	uint32_t written = x86_64_written_registers(insn);

	if (written & REG_BIT(X86_64_RSP))
		return EFFECT_LOSE_SP;
	return written & REG_BIT(X86_64_RBP) ? EFFECT_LOSE_FP : EFFECT_NONE;
}

static enum effect effect_of_arithmetic(const struct x86_64_instruction *decoded, int64_t *value)
{
	const cs_insn *insn = decoded->details;
	const cs_x86 *x86 = &insn->detail->x86;

	if (lowers(insn, X86_REG_RSP, value))
		return EFFECT_GROW;
	if (copies(insn, X86_REG_RBP, X86_REG_RSP, value))
		return EFFECT_FP_FROM_SP;
	if (copies(insn, X86_REG_RSP, X86_REG_RBP, value))
		return EFFECT_SP_FROM_FP;
	if (copies(insn, X86_REG_R11, X86_REG_RSP, value))
		return EFFECT_LIMIT_FROM_SP;
	if (lowers(insn, X86_REG_R11, value))
		return EFFECT_GROW_LIMIT;
	if (insn->id == X86_INS_CMP && is_register(x86, 0, X86_REG_RSP) &&
	    is_register(x86, 1, X86_REG_R11))
		return EFFECT_COMPARE_LIMIT;
	return effect_of_writes(decoded);
}

static enum effect effect_of(const struct x86_64_instruction *decoded, int64_t *value)
{
	const cs_insn *insn = decoded->details;
	const cs_x86 *x86 = &insn->detail->x86;

	switch (insn->id) {
	case X86_INS_NOP:
		return EFFECT_PADDING;
	case X86_INS_PUSH:
	case X86_INS_PUSHFQ:
		*value = 8;
		return is_register(x86, 0, X86_REG_RBP) ? EFFECT_PUSH_FP : EFFECT_GROW;
	case X86_INS_POP:
	case X86_INS_POPFQ:
		*value = -8;
		if (is_register(x86, 0, X86_REG_RSP))
			return EFFECT_LOSE_SP;
		return is_register(x86, 0, X86_REG_RBP) ? EFFECT_POP_FP : EFFECT_GROW;
	case X86_INS_LEAVE:
		return EFFECT_LEAVE;
	case X86_INS_CALL:
		return EFFECT_CALL;
	case X86_INS_JMP:
		return is_immediate(x86, 0, value) ? EFFECT_JUMP : EFFECT_INDIRECT_JUMP;
	case X86_INS_RET:
	case X86_INS_UD2:
	case X86_INS_HLT:
	case X86_INS_INT3:
		return EFFECT_END;
	default:
		if (x86_64_is_in_group(insn, CS_GRP_JUMP) && is_immediate(x86, 0, value))
			return EFFECT_BRANCH;
		return effect_of_arithmetic(decoded, value);
	}
}

static bool is_indexed(const cs_insn *insn)
{
	const cs_x86_op *operand = &insn->detail->x86.operands[0];

	return operand->type == X86_OP_MEM && operand->mem.index != X86_REG_INVALID;
}

static bool leaves_function(const cs_insn *insn)
{
	const cs_x86_op *operand = &insn->detail->x86.operands[0];

	return insn->id == X86_INS_RET || (insn->id == X86_INS_JMP && operand->type == X86_OP_MEM &&
					   operand->mem.base == X86_REG_RIP);
}

bool x86_64_read_instruction(struct slice code, uint64_t elf_addr, struct instruction *out)
{
	struct x86_64_instruction insn;

	if (!x86_64_decode(code, elf_addr, &insn))
		return false;
	*out = (struct instruction){ .elf_addr = elf_addr,
				     .len = insn.len,
				     .leaves_function =
					     insn.details && leaves_function(insn.details) };
	out->effect = insn.details ? effect_of(&insn, &out->value) : effect_of_writes(&insn);
	out->jumps_by_table =
		out->effect == EFFECT_INDIRECT_JUMP && insn.details && is_indexed(insn.details);
	return true;
}
