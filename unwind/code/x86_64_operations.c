#include <capstone.h>

#include "base/cursor.h"
#include "unwind/arch.h"
#include "unwind/code/operation.h"

#define NO_REG (-1)
#define CANARY_OFFSET 0x28

static int dwarf_register(x86_reg reg)
{
	static const x86_reg parts[X86_64_R8][5] = {
		{ X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
		{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
		{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
		{ X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
		{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
		{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
		{ X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
		{ X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	};
	static const x86_reg r8_parts[] = { X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B };

	for (size_t i = 0; i < ARRAY_LEN(r8_parts); i++)
		if (reg >= r8_parts[i] && reg < r8_parts[i] + 8)
			return X86_64_R8 + (int)(reg - r8_parts[i]);
	for (int number = 0; number < X86_64_R8 && reg != X86_REG_INVALID; number++)
		for (size_t i = 0; i < ARRAY_LEN(parts[0]); i++)
			if (parts[number][i] == reg)
				return number;
	return NO_REG;
}

/* The length of the prefix and opcode of an instruction that is measured here, or 0. */
static size_t opcode_len(const uint8_t *code, size_t len, bool *has_immediate)
{
	size_t at = code[0] == 0xc5 ? 2 : code[0] == 0xc4 ? 3 : code[0] == 0x62 ? 4 : 0;

	if (at && at < len) { /* VEX and EVEX */
		unsigned map = code[0] == 0xc5 ? 1 : code[1] & 7, op = code[at];

		*has_immediate =
			map == 3 || (map == 1 && ((op >= 0x70 && op <= 0x73) || op == 0xc2 ||
						  (op >= 0xc4 && op <= 0xc6)));
		return map == 1 && op == 0x77 ? 0 : at + 1; /* vzeroupper has no operand */
	}
	at = code[0] == 0xf3 || code[0] == 0x67;
	at += at < len && (code[at] & 0xf0) == 0x40;
	if (at + 2 >= len || code[at] != 0x0f || (code[at + 1] == 0x1e && code[at + 2] == 0xfa))
		return 0;
	/* The shadow stack's and the protection keys' instructions, and ud1. */
	return code[at + 1] && strchr("\x01\x1e\xae\xb9", code[at + 1]) ? at + 2 : 0;
}

/* Capstone 4 knows only some of these, and mistakes the length of others. None of them jumps. */
static size_t len_without_capstone(struct slice code)
{
	struct cursor c = cursor_over(code.ptr, code.len);
	bool has_immediate = false;

	if (!cursor_take(&c, opcode_len(c.data, c.len, &has_immediate)) || !c.pos)
		return 0;

	unsigned modrm = cursor_uint(&c, 1), mode = modrm >> 6, base = modrm & 7;

	if (mode != 3 && base == 4)
		base = cursor_uint(&c, 1) & 7;
	cursor_take(&c, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
	cursor_take(&c, has_immediate);
	return c.failed ? 0 : c.pos;
}

/* The destination is the first operand, and nothing else but the flags is written. */
static void describe_simple(const cs_insn *insn, struct operation *op)
{
	const cs_x86_op *to = &insn->detail->x86.operands[0], *from = to + 1;
	int reg = to->type == X86_OP_REG ? dwarf_register(to->reg) : NO_REG;

	if (reg == X86_64_RSP) {
		op->is_passable = insn->id == X86_INS_SUB && from->type == X86_OP_IMM;
		op->growth = op->is_passable ? (int32_t)from->imm : 0;
		op->loads_sp = insn->id == X86_INS_MOV;
	} else if (reg != NO_REG) {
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
	int source = from->type == X86_OP_REG ? dwarf_register(from->reg) : NO_REG;
	uint32_t inputs = written | (source == NO_REG ? 0 : REG_BIT(source));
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
	int reg = to->type == X86_OP_REG ? dwarf_register(to->reg) : NO_REG;

	if (to->type == X86_OP_IMM) {
		op->flow = FLOW_JUMP;
		op->is_emulated = true;
	} else if (to->type == X86_OP_MEM && to->mem.base == X86_REG_RIP) {
		op->flow = FLOW_JUMP_BY_SLOT;
		op->target = insn->address + insn->size + to->mem.disp;
	} else if (insn->bytes[0] == 0x3e /* notrack */ || reads_absolute_table(to) ||
		   (reg != NO_REG && values->addresses & REG_BIT(reg))) {
		op->flow = FLOW_JUMP_BY_TABLE;
	} else {
		op->flow = FLOW_JUMP_BY_VALUE;
	}
}

static void describe(csh decoder, const cs_insn *insn, struct recent_values *values,
		     struct operation *op)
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
		if (op->target && cs_insn_group(decoder, insn, CS_GRP_JUMP)) {
			op->flow = FLOW_BRANCH;
			op->is_emulated = (insn->bytes[0] & 0xf0) == 0x70 || insn->bytes[0] == 0x0f;
			op->condition = insn->bytes[insn->bytes[0] == 0x0f] & 0xf;
			op->checks_canary = values->has_canary;
		}
	}
	op->is_brief = op->flow == FLOW_ON && !x86->prefix[0] && insn->id != X86_INS_PAUSE &&
		       !cs_insn_group(decoder, insn, CS_GRP_INT);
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
	csh decoder;

	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
		return false;
	cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);

	cs_insn *insn = cs_malloc(decoder);

	while (insn && code.len) {
		struct operation op = { .elf_addr = elf_addr, .len = len_without_capstone(code) };
		const uint8_t *bytes = (const uint8_t *)code.ptr;

		/* Kernels take some vector instructions for the jumps that have the same opcode. */
		op.is_unfit = op.len || *bytes == 0xc5 || *bytes == X86_PREFIX_LOCK;
		if (!op.len) {
			if (!cs_disasm_iter(decoder, &bytes, &(size_t){ code.len },
					    &(uint64_t){ elf_addr }, insn))
				break;
			op.len = insn->size;
			describe(decoder, insn, &values, &op);
		}
		VEC_PUSH(&out->list, op);
		code = slice_between(code.ptr + op.len, slice_end(code));
		elf_addr += op.len;
	}
	if (insn)
		cs_free(insn, 1);
	cs_close(&decoder);
	return !code.len;
}
