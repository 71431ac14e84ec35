#include "unwind/walk/x86_64_decode.h"

#include <capstone.h>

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

static enum effect effect_of_writes(csh decoder, const cs_insn *insn)
{
	cs_regs read, written;
	uint8_t read_count, written_count;
	enum effect effect = EFFECT_NONE;

	if (cs_regs_access(decoder, insn, read, &read_count, written, &written_count) != CS_ERR_OK)
		return EFFECT_LOSE_SP;
	for (size_t i = 0; i < written_count; i++) {
		x86_reg reg = written[i];

		if (reg == X86_REG_RSP || reg == X86_REG_ESP)
			return EFFECT_LOSE_SP;
		if (reg == X86_REG_RBP || reg == X86_REG_EBP || reg == X86_REG_BP ||
		    reg == X86_REG_BPL)
			effect = EFFECT_LOSE_FP;
	}
	return effect;
}

static enum effect effect_of_arithmetic(csh decoder, const cs_insn *insn, int64_t *value)
{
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
	return effect_of_writes(decoder, insn);
}

static enum effect effect_of(csh decoder, const cs_insn *insn, int64_t *value)
{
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
		if (cs_insn_group(decoder, insn, CS_GRP_JUMP) && is_immediate(x86, 0, value))
			return EFFECT_BRANCH;
		return effect_of_arithmetic(decoder, insn, value);
	}
}

static bool leaves_function(const cs_insn *insn)
{
	const cs_x86_op *operand = &insn->detail->x86.operands[0];

	return insn->id == X86_INS_RET || (insn->id == X86_INS_JMP && operand->type == X86_OP_MEM &&
					   operand->mem.base == X86_REG_RIP);
}

bool x86_64_decode_one(struct slice code, uint64_t elf_addr, struct instruction *out)
{
	static __thread csh decoder;
	static __thread cs_insn *insn;
	const uint8_t *bytes = (const uint8_t *)code.ptr;

	if (!insn && cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) == CS_ERR_OK) {
		cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
		insn = cs_malloc(decoder);
	}
	if (!insn || !cs_disasm_iter(decoder, &bytes, &code.len, &elf_addr, insn))
		return false;
	*out = (struct instruction){ .elf_addr = insn->address,
				     .len = insn->size,
				     .leaves_function = leaves_function(insn) };
	out->effect = effect_of(decoder, insn, &out->value);
	return true;
}

void x86_64_decode(const struct binary *binary, struct code_range range, struct instructions *out)
{
	struct slice code = binary_bytes_at(binary, range.start);
	struct instruction insn;

	code.len = MIN(code.len, range.end - range.start);
	for (uint64_t at = range.start; x86_64_decode_one(code, at, &insn); at += insn.len) {
		VEC_PUSH(&out->list, insn);
		code = slice_between(code.ptr + insn.len, slice_end(code));
	}
}
