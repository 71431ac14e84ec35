#include "unwind/arch.h"
#include "unwind/code/operation.h"
#include "unwind/code/x86_64_decoder.h"

#define CANARY_OFFSET 0x28

/* The destination is the first operand, and nothing else but the flags is written. */
static void describe_simple(const cs_insn *insn, struct operation *op)
{
	const cs_x86_op *to = &insn->detail->x86.operands[0], *from = to + 1;
	int reg = to->type == X86_OP_REG ? x86_64_register_number(to->reg) : X86_64_NO_REG;

	if (reg == X86_64_RSP) {
		op->is_passable = insn->id == X86_INS_SUB && from->type == X86_OP_IMM;
		op->growth = op->is_passable ? (int32_t)from->imm : 0;
		op->loads_sp = insn->id == X86_INS_MOV;
	} else if (reg != X86_64_NO_REG) {
		op->is_passable = true;
		op->written = REG_BIT(reg);
	} else {
		op->is_passable = to->type == X86_OP_MEM && to->mem.base == X86_REG_RSP;
	}
}

/* What the instructions since the last jump have loaded. */
struct recent_values {
	uint32_t offsets;   /* registers with an entry of a table of offsets */
	uint32_t addresses; /* the same plus a base, or an entry of a table of addresses */
	bool has_canary;
};

static bool reads_absolute_table(const cs_x86_op *operand)
{
	return operand->type == X86_OP_MEM && operand->mem.base == X86_REG_INVALID &&
	       operand->mem.scale == 8;
}

static void follow_table_values(const cs_insn *insn, uint32_t written, struct recent_values *values)
{
	const cs_x86_op *from = &insn->detail->x86.operands[1];
	int source = from->type == X86_OP_REG ? x86_64_register_number(from->reg) : X86_64_NO_REG;
	uint32_t inputs = written | (source == X86_64_NO_REG ? 0 : REG_BIT(source));
	bool is_address = (insn->id == X86_INS_ADD && values->offsets & inputs) ||
			  (insn->id == X86_INS_MOV && reads_absolute_table(from));
	bool is_offset =
		from->type == X86_OP_MEM && from->size == 4 && from->mem.index != X86_REG_INVALID;

	values->addresses = (values->addresses & ~written) | (is_address ? written : 0);
	values->offsets = (values->offsets & ~written) | (is_offset ? written : 0);
}

static void describe_jump(const cs_insn *insn, const struct recent_values *values,
			  struct operation *op)
{
	const cs_x86_op *to = &insn->detail->x86.operands[0];
	int reg = to->type == X86_OP_REG ? x86_64_register_number(to->reg) : X86_64_NO_REG;

	if (to->type == X86_OP_IMM) {
		op->flow = FLOW_JUMP;
		op->is_emulated = true;
	} else if (to->type == X86_OP_MEM && to->mem.base == X86_REG_RIP) {
		op->flow = FLOW_JUMP_BY_SLOT;
		op->target = insn->address + insn->size + to->mem.disp;
	} else if (insn->bytes[0] == 0x3e /* notrack */ || reads_absolute_table(to) ||
		   (reg != X86_64_NO_REG && values->addresses & REG_BIT(reg))) {
		op->flow = FLOW_JUMP_BY_TABLE;
	} else {
		op->flow = FLOW_JUMP_BY_VALUE;
	}
}

static void describe(const cs_insn *insn, struct recent_values *values, struct operation *op)
{
	const cs_x86 *x86 = &insn->detail->x86;

	if (x86->op_count && x86->operands[0].type == X86_OP_IMM)
		op->target = x86->operands[0].imm;
	switch (insn->id) {
	case X86_INS_NOP: /* Linux 6.18 makes a five-byte one a call, which spoils the red zone. */
		op->is_emulated = insn->size == 1;
		op->is_padding = true;
		op->is_unfit = insn->size == 5;
		/* fall through */
	case X86_INS_ENDBR64:
	case X86_INS_CMP:
	case X86_INS_TEST:
		op->is_passable = true;
		break;
	case X86_INS_PUSH:
		op->is_emulated = x86->operands[0].type == X86_OP_REG && !x86->prefix[2];
		break;
	case X86_INS_MOV:
	case X86_INS_MOVABS:
	case X86_INS_MOVZX:
	case X86_INS_MOVSX:
	case X86_INS_MOVSXD:
	case X86_INS_LEA:
	case X86_INS_ADD:
	case X86_INS_SUB:
	case X86_INS_AND:
	case X86_INS_OR:
	case X86_INS_XOR:
	case X86_INS_SHL:
	case X86_INS_SHR:
	case X86_INS_SAR:
		describe_simple(insn, op);
		follow_table_values(insn, op->written, values);
		break;
	case X86_INS_CALL: /* Emulated too, but not on a shadow stack. */
		op->flow = FLOW_CALL;
		break;
	case X86_INS_JMP:
		describe_jump(insn, values, op);
		break;
	case X86_INS_RET:
		op->flow = FLOW_RETURN;
		break;
	case X86_INS_UD2:
	case X86_INS_HLT:
	case X86_INS_INT3:
		op->flow = FLOW_STOP;
		break;
	default:
		if (op->target && x86_64_is_in_group(insn, CS_GRP_JUMP)) {
			op->flow = FLOW_BRANCH;
			op->is_emulated = (insn->bytes[0] & 0xf0) == 0x70 || insn->bytes[0] == 0x0f;
			op->condition = insn->bytes[insn->bytes[0] == 0x0f] & 0xf;
			op->checks_canary = values->has_canary;
		}
	}
	op->is_brief = op->flow == FLOW_ON && !x86->prefix[0] && insn->id != X86_INS_PAUSE &&
		       !x86_64_is_in_group(insn, CS_GRP_INT);
	for (size_t i = 0; i < x86->op_count; i++)
		values->has_canary |= x86->operands[i].type == X86_OP_MEM &&
				      x86->operands[i].mem.segment == X86_REG_FS &&
				      x86->operands[i].mem.disp == CANARY_OFFSET;
	if (op->flow != FLOW_ON)
		*values = (struct recent_values){ 0 };
}

bool x86_64_read_operations(struct slice code, uint64_t elf_addr, struct operations *out)
{
	struct recent_values values = { 0 };

	for (struct x86_64_instruction insn; x86_64_decode(code, elf_addr, &insn);
	     elf_addr += insn.len) {
		struct operation op = { .elf_addr = elf_addr, .len = insn.len };
		uint8_t first_byte = code.ptr[0];

		/* Kernels take some vector instructions for the jumps that have the same opcode. */
		op.is_unfit = !insn.details || first_byte == 0xc5 || first_byte == X86_PREFIX_LOCK;
		if (insn.details)
			describe(insn.details, &values, &op);
		VEC_PUSH(&out->list, op);
		code = slice_between(code.ptr + op.len, slice_end(code));
	}
	return !code.len;
}
