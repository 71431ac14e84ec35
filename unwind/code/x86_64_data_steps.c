#include "unwind/arch.h"
#include "unwind/code/data_step.h"
#include "unwind/code/x86_64_decoder.h"

/* DATA_UNKNOWN unless it is a general register, or the low part of one. */
static uint8_t register_named(x86_reg name)
{
	int number = x86_64_register_number(name);
	bool is_high = name == X86_REG_AH || name == X86_REG_BH || name == X86_REG_CH ||
		       name == X86_REG_DH;

	return number == X86_64_NO_REG || is_high ? DATA_UNKNOWN : number;
}

static void forget(struct data_instruction *out, x86_reg name)
{
	if (x86_64_register_number(name) != X86_64_NO_REG)
		out->forgotten |= UINT64_C(1) << x86_64_register_number(name);
}

static struct data_sum address_of(const cs_insn *insn, const x86_op_mem *mem)
{
	struct data_sum sum = { .base = register_named(mem->base), .constant = mem->disp };

	if (mem->index != X86_REG_INVALID) {
		sum.index = register_named(mem->index);
		sum.scale = mem->scale;
	}
	if (mem->base == X86_REG_INVALID) {
		sum.base = DATA_ZERO;
	} else if (mem->base == X86_REG_RIP) {
		sum.base = DATA_PROGRAM;
		sum.constant += insn->address + insn->size;
	}
	if (mem->segment == X86_REG_FS && !sum.scale)
		return (struct data_sum){ .base = DATA_THREAD_POINTER,
					  .index = sum.base,
					  .scale = 1,
					  .constant = sum.constant };
	if (mem->segment == X86_REG_FS || mem->segment == X86_REG_GS)
		sum.base = DATA_UNKNOWN;
	return sum;
}

static void read_operand(const cs_insn *insn, int index, uint8_t to, struct data_instruction *out)
{
	const cs_x86_op *operand = &insn->detail->x86.operands[index];
	struct data_sum sum = { .base = DATA_ZERO, .constant = operand->imm };

	if (operand->type == X86_OP_REG) {
		sum = (struct data_sum){ .base = register_named(operand->reg) };
	} else if (operand->type == X86_OP_MEM) {
		sum = address_of(insn, &operand->mem);
		/* The word that the thread pointer points at holds the thread pointer. */
		if (sum.base != DATA_THREAD_POINTER || sum.index != DATA_ZERO || sum.constant) {
			data_step_add(out, DATA_LOAD, to, operand->size, sum);
			return;
		}
	}
	data_step_add(out, DATA_SET, to, operand->type == X86_OP_IMM ? 8 : operand->size, sum);
}

static void write_result(const cs_insn *insn, struct data_sum value, struct data_instruction *out)
{
	const cs_x86_op *target = &insn->detail->x86.operands[0];

	if (target->type == X86_OP_MEM) {
		data_step_add(out, DATA_SET, DATA_SCRATCH, target->size, value);
		data_step_add(out, DATA_STORE, DATA_SCRATCH, target->size,
			      address_of(insn, &target->mem));
	} else if (register_named(target->reg) == DATA_UNKNOWN) {
		forget(out, target->reg);
	} else {
		data_step_add(out, DATA_SET, register_named(target->reg), target->size, value);
	}
}

static void move_sp(int64_t by, struct data_instruction *out)
{
	data_step_add(out, DATA_SET, X86_64_RSP, 8,
		      (struct data_sum){ .base = X86_64_RSP, .constant = by });
}

/* For what computes from its first and last operands. False if it is not understood. */
static bool describe_arithmetic(const cs_insn *insn, struct data_instruction *out)
{
	const cs_x86 *x86 = &insn->detail->x86;
	const cs_x86_op *last = &x86->operands[x86->op_count - 1];
	bool is_with_itself = x86->operands[0].type == X86_OP_REG && last->type == X86_OP_REG &&
			      x86->operands[0].reg == last->reg;
	bool is_with_number = last->type == X86_OP_IMM;
	struct data_sum first = { .base = DATA_SCRATCH }, second = { .base = DATA_OTHER_SCRATCH };
	struct data_sum result = { .base = DATA_SCRATCH, .index = DATA_OTHER_SCRATCH };

	read_operand(insn, x86->op_count == 3, DATA_SCRATCH, out);
	read_operand(insn, x86->op_count - 1, DATA_OTHER_SCRATCH, out);
	switch (insn->id) {
	case X86_INS_AND:
	case X86_INS_TEST:
		if (!is_with_itself)
			data_step_add(out, DATA_MASK, DATA_SCRATCH, x86->operands[0].size, second);
		data_step_add(out, DATA_SET, DATA_COMPARED, 8, first);
		if (insn->id == X86_INS_AND)
			write_result(insn, first, out);
		return true;
	case X86_INS_CMP:
		if (!is_with_number || last->imm)
			return false;
		data_step_add(out, DATA_SET, DATA_COMPARED, 8, first);
		return true;
	case X86_INS_ADD:
	case X86_INS_SUB:
		result.scale = insn->id == X86_INS_ADD ? 1 : -1;
		break;
	case X86_INS_INC:
		result.constant = 1;
		break;
	case X86_INS_SHL:
	case X86_INS_IMUL:
		if (!is_with_number)
			return false;
		result = (struct data_sum){ .base = DATA_ZERO, .index = DATA_SCRATCH };
		result.scale = insn->id == X86_INS_IMUL ? (uint64_t)last->imm
							: UINT64_C(1) << (last->imm & 63);
		break;
	case X86_INS_XOR:
		if (!is_with_itself)
			return false;
		result.base = DATA_ZERO;
		break;
	default:
		return false;
	}
	write_result(insn, result, out);
	out->forgotten |= UINT64_C(1) << DATA_COMPARED;
	return true;
}

/* What it reads is already described, if it has operands. */
static void describe_other(const struct x86_64_instruction *decoded, struct data_instruction *out)
{
	const cs_insn *insn = decoded->details;

	out->forgotten |= UINT64_C(1) << DATA_COMPARED | x86_64_written_registers(decoded);
	if (!insn || !insn->detail->x86.op_count || insn->id == X86_INS_CMP ||
	    insn->id == X86_INS_BT)
		return;

	const cs_x86_op *first = &insn->detail->x86.operands[0];

	if (first->type == X86_OP_REG)
		forget(out, first->reg);
	else if (first->type == X86_OP_MEM)
		data_step_add(out, DATA_STORE, DATA_UNKNOWN, first->size,
			      address_of(insn, &first->mem));
}

static bool describe_flow(const cs_insn *insn, struct data_instruction *out)
{
	const cs_x86 *x86 = &insn->detail->x86;

	if (insn->id == X86_INS_RET)
		out->flow = DATA_RETURNS;
	else if (insn->id == X86_INS_UD2 || insn->id == X86_INS_HLT || insn->id == X86_INS_INT3)
		out->flow = DATA_STOPS;
	else if (insn->id == X86_INS_CALL)
		out->flow = DATA_CALLS;
	else if (x86_64_is_in_group(insn, CS_GRP_JUMP))
		out->flow = insn->id == X86_INS_JMP ? DATA_JUMPS : DATA_BRANCHES;
	else
		return false;
	if (x86->op_count && x86->operands[0].type == X86_OP_IMM)
		out->target = x86->operands[0].imm;
	else if (x86->op_count)
		read_operand(insn, 0, DATA_SCRATCH, out);
	return true;
}

static void describe(const struct x86_64_instruction *decoded, struct data_instruction *out)
{
	const cs_insn *insn = decoded->details;
	const cs_x86 *x86 = &insn->detail->x86;

	switch (insn->id) {
	case X86_INS_NOP:
	case X86_INS_ENDBR64:
		break;
	case X86_INS_PUSH:
		move_sp(-8, out);
		break;
	case X86_INS_POP:
		move_sp(8, out);
		write_result(insn, (struct data_sum){ .base = DATA_UNKNOWN }, out);
		break;
	case X86_INS_SETNE:
		/* The result stands for all of the value that was compared, not for a byte of it.
		 */
		if (x86->operands[0].type == X86_OP_REG &&
		    register_named(x86->operands[0].reg) != DATA_UNKNOWN)
			data_step_add(out, DATA_SET, register_named(x86->operands[0].reg), 8,
				      (struct data_sum){ .base = DATA_COMPARED });
		else
			write_result(insn, (struct data_sum){ .base = DATA_UNKNOWN }, out);
		break;
	case X86_INS_LEA:
		write_result(insn, address_of(insn, &x86->operands[1].mem), out);
		break;
	case X86_INS_MOV:
	case X86_INS_MOVABS:
	case X86_INS_MOVZX:
	case X86_INS_MOVSX: /* the numbers that matter here are not negative */
	case X86_INS_MOVSXD:
		read_operand(insn, 1, DATA_OTHER_SCRATCH, out);
		write_result(insn, (struct data_sum){ .base = DATA_OTHER_SCRATCH }, out);
		break;
	default:
		if (!describe_flow(insn, out) && !(x86->op_count && describe_arithmetic(insn, out)))
			describe_other(decoded, out);
	}
}

bool x86_64_data_steps(struct slice code, uint64_t elf_addr, struct data_instruction *out)
{
	struct x86_64_instruction decoded;

	if (!x86_64_decode(code, elf_addr, &decoded))
		return false;
	*out = (struct data_instruction){ .len = decoded.len };
	(decoded.details ? describe : describe_other)(&decoded, out);
	return true;
}
