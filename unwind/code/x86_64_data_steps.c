#include <capstone.h>

#include "unwind/arch.h"
#include "unwind/code/data_step.h"

#define HIGH_BYTE 4 /* the column of ah and its kin */

static const x86_reg names[X86_64_REG_COUNT][5] = {
	[X86_64_RAX] = { X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
	[X86_64_RDX] = { X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
	[X86_64_RCX] = { X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
	[X86_64_RBX] = { X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
	[X86_64_RSI] = { X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
	[X86_64_RDI] = { X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
	[X86_64_RBP] = { X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
	[X86_64_RSP] = { X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	[X86_64_R8] = { X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B },
	[X86_64_R9] = { X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B },
	[X86_64_R10] = { X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B },
	[X86_64_R11] = { X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B },
	[X86_64_R12] = { X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B },
	[X86_64_R13] = { X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B },
	[X86_64_R14] = { X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B },
	[X86_64_R15] = { X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B },
};

/* DATA_UNKNOWN unless it is one of the first `columns` names of a general register. */
static uint8_t register_among(x86_reg name, size_t columns)
{
	for (uint8_t reg = 0; name != X86_REG_INVALID && reg < X86_64_REG_COUNT; reg++)
		for (size_t column = 0; column < columns; column++)
			if (names[reg][column] == name)
				return reg;
	return DATA_UNKNOWN;
}

static void forget(struct data_instruction *out, x86_reg name)
{
	out->forgotten |= UINT64_C(1) << register_among(name, HIGH_BYTE + 1);
}

static struct data_sum address_of(const cs_insn *insn, const x86_op_mem *mem)
{
	struct data_sum sum = { .base = register_among(mem->base, 1), .constant = mem->disp };

	if (mem->index != X86_REG_INVALID) {
		sum.index = register_among(mem->index, 1);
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
		sum = (struct data_sum){ .base = register_among(operand->reg, HIGH_BYTE) };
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
	} else if (register_among(target->reg, HIGH_BYTE) == DATA_UNKNOWN) {
		forget(out, target->reg);
	} else {
		data_step_add(out, DATA_SET, register_among(target->reg, HIGH_BYTE), target->size,
			      value);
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
static void describe_other(csh decoder, const cs_insn *insn, struct data_instruction *out)
{
	const cs_x86_op *first = &insn->detail->x86.operands[0];
	cs_regs read, written;
	uint8_t read_count, count;

	out->forgotten |= UINT64_C(1) << DATA_COMPARED;
	if (cs_regs_access(decoder, insn, read, &read_count, written, &count) != CS_ERR_OK) {
		out->flow = DATA_STOPS;
		return;
	}
	for (size_t i = 0; i < count; i++)
		forget(out, written[i]);
	/* Capstone misses some writes to the first operand. */
	if (!insn->detail->x86.op_count || insn->id == X86_INS_CMP || insn->id == X86_INS_BT)
		return;
	if (first->type == X86_OP_REG)
		forget(out, first->reg);
	else if (first->type == X86_OP_MEM)
		data_step_add(out, DATA_STORE, DATA_UNKNOWN, first->size,
			      address_of(insn, &first->mem));
}

static bool describe_flow(csh decoder, const cs_insn *insn, struct data_instruction *out)
{
	const cs_x86 *x86 = &insn->detail->x86;

	if (insn->id == X86_INS_RET)
		out->flow = DATA_RETURNS;
	else if (insn->id == X86_INS_UD2 || insn->id == X86_INS_HLT || insn->id == X86_INS_INT3)
		out->flow = DATA_STOPS;
	else if (insn->id == X86_INS_CALL)
		out->flow = DATA_CALLS;
	else if (cs_insn_group(decoder, insn, X86_GRP_JUMP))
		out->flow = insn->id == X86_INS_JMP ? DATA_JUMPS : DATA_BRANCHES;
	else
		return false;
	if (x86->op_count && x86->operands[0].type == X86_OP_IMM)
		out->target = x86->operands[0].imm;
	else if (x86->op_count)
		read_operand(insn, 0, DATA_SCRATCH, out);
	return true;
}

static void describe(csh decoder, const cs_insn *insn, struct data_instruction *out)
{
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
		write_result(insn, (struct data_sum){ .base = DATA_COMPARED }, out);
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
		if (!describe_flow(decoder, insn, out) &&
		    !(x86->op_count && describe_arithmetic(insn, out)))
			describe_other(decoder, insn, out);
	}
}

bool x86_64_data_steps(struct slice code, uint64_t elf_addr, struct data_instruction *out)
{
	static csh decoder;
	static cs_insn *insn;
	const uint8_t *bytes = (const uint8_t *)code.ptr;

	if (!insn && cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) == CS_ERR_OK) {
		cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
		insn = cs_malloc(decoder);
	}
	if (!insn || !cs_disasm_iter(decoder, &bytes, &code.len, &elf_addr, insn))
		return false;
	*out = (struct data_instruction){ .len = insn->size };
	describe(decoder, insn, out);
	return true;
}
