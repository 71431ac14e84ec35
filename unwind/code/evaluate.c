#include "unwind/code/evaluate.h"

#include "unwind/arch.h"
#include "unwind/code/x86_64_decoder.h"

#define MAX_STEPS 400
/* No process has its memory here, so these addresses can stand for a stack of our own. */
#define STACK_START (UINT64_C(1) << 62)
#define STACK_SIZE 1024
#define FINAL_RETURN (STACK_START - 1)

struct machine {
	const struct evaluation *evaluation;
	uint64_t registers[X86_64_REG_COUNT], pc;
	uint8_t stack[STACK_SIZE];
	/* The flags are those of `left - right`, at that size. */
	uint64_t left, right;
	uint8_t compared_size; /* 0 if they are unknown */
	bool failed;
};

static uint64_t cut(uint64_t value, uint8_t size)
{
	return size >= 8 ? value : value & ((UINT64_C(1) << 8 * size) - 1);
}

static int64_t with_sign(uint64_t value, uint8_t size)
{
	uint64_t sign = UINT64_C(1) << (8 * MIN(MAX(size, 1), 8) - 1);

	return (int64_t)((cut(value, size) ^ sign) - sign);
}

/* NULL if the bytes are not all in our stack. */
static uint8_t *stack_bytes(struct machine *m, uint64_t addr, size_t size)
{
	return size <= 8 && addr - STACK_START <= STACK_SIZE - size
		       ? m->stack + (addr - STACK_START)
		       : NULL;
}

static bool read_constant(const struct evaluation *e, uint64_t addr, void *bytes, size_t size)
{
	struct slice constants = binary_bytes_at(e->binary, addr - e->bias);

	VEC_FOR_EACH (segment, &e->binary->segments)
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
		    addr - e->bias - segment->p_vaddr < segment->p_filesz && constants.len >= size)
			return memcpy(bytes, constants.ptr, size);
	return false;
}

static uint64_t load(struct machine *m, uint64_t addr, uint8_t size)
{
	const struct evaluation *e = m->evaluation;
	const uint8_t *own = stack_bytes(m, addr, size);
	uint64_t value = 0;

	if (own)
		memcpy(&value, own, size);
	else if (size > 8 ||
		 !(read_constant(e, addr, &value, size) || e->read(e->context, addr, &value, size)))
		m->failed = true;
	return value;
}

static void store(struct machine *m, uint64_t addr, uint8_t size, uint64_t value)
{
	uint8_t *own = stack_bytes(m, addr, size);

	if (own)
		memcpy(own, &value, size);
	m->failed |= !own;
}

static uint64_t *register_of(struct machine *m, x86_reg reg)
{
	int number = x86_64_register_number(reg);

	m->failed |= number == X86_64_NO_REG || reg == X86_REG_AH || reg == X86_REG_BH ||
		     reg == X86_REG_CH || reg == X86_REG_DH;
	return &m->registers[MAX(number, 0)];
}

static uint64_t address_of(struct machine *m, const x86_op_mem *mem)
{
	uint64_t addr = mem->disp;

	if (mem->base != X86_REG_INVALID)
		addr += mem->base == X86_REG_RIP ? m->pc : *register_of(m, mem->base);
	if (mem->index != X86_REG_INVALID)
		addr += *register_of(m, mem->index) * mem->scale;
	return addr;
}

static uint64_t get(struct machine *m, const cs_x86_op *op)
{
	if (op->type == X86_OP_IMM)
		return op->imm;
	if (op->type == X86_OP_REG)
		return cut(*register_of(m, op->reg), op->size);
	/* The stack protector's secret, for which any constant will do. */
	if (op->mem.segment == X86_REG_FS && op->mem.disp == 0x28)
		return 0;
	m->failed |= op->type != X86_OP_MEM || op->mem.segment == X86_REG_FS;
	return m->failed ? 0 : load(m, address_of(m, &op->mem), op->size);
}

static void set(struct machine *m, const cs_x86_op *op, uint64_t value)
{
	if (op->type != X86_OP_REG) {
		store(m, address_of(m, &op->mem), op->size, value);
		return;
	}

	uint64_t *reg = register_of(m, op->reg);

	/* Only a write of one or two bytes keeps the rest of a register. */
	*reg = cut(value, op->size) | (op->size < 4 ? *reg ^ cut(*reg, op->size) : 0);
}

static void compare(struct machine *m, uint64_t left, uint64_t right, uint8_t size)
{
	m->left = left;
	m->right = right;
	m->compared_size = size;
}

/* `code` is the low four bits of the opcode of a conditional jump, move or set. */
static bool holds(struct machine *m, unsigned code)
{
	uint8_t size = m->compared_size;
	uint64_t left = cut(m->left, size), right = cut(m->right, size);
	const bool outcomes[] = {
		[1] = left < right,
		[2] = left == right,
		[3] = left <= right,
		[4] = with_sign(left - right, size) < 0,
		[6] = with_sign(left, size) < with_sign(right, size),
		[7] = with_sign(left, size) <= with_sign(right, size),
	};

	m->failed |= !size || code / 2 == 0 || code / 2 == 5; /* overflow and parity */
	return outcomes[code / 2] != (code & 1);
}

static void push(struct machine *m, uint64_t value)
{
	store(m, m->registers[X86_64_RSP] -= 8, 8, value);
}

static uint64_t pop(struct machine *m)
{
	m->registers[X86_64_RSP] += 8;
	return load(m, m->registers[X86_64_RSP] - 8, 8);
}

static bool step_conditional(struct machine *m, const cs_x86 *x86)
{
	const cs_x86_op *ops = x86->operands;
	bool is_long = x86->opcode[0] == 0x0f;
	unsigned group = x86->opcode[is_long] >> 4, code = x86->opcode[is_long] & 15;

	if (group == (is_long ? 8 : 7)) {
		if (holds(m, code))
			m->pc = ops[0].imm;
	} else if (is_long && group == 4) {
		set(m, &ops[0], get(m, &ops[holds(m, code)]));
	} else if (is_long && group == 9) {
		set(m, &ops[0], holds(m, code));
	} else {
		return false;
	}
	return true;
}

static bool step_arithmetic(struct machine *m, unsigned id, const cs_x86_op *ops)
{
	uint64_t left = get(m, &ops[0]), right = get(m, &ops[1]), result;

	switch (id) {
	case X86_INS_CMP:
	case X86_INS_SUB:
		result = left - right;
		break;
	case X86_INS_TEST:
	case X86_INS_AND:
		result = left & right;
		break;
	case X86_INS_OR:
		result = left | right;
		break;
	case X86_INS_XOR:
		result = left ^ right;
		break;
	case X86_INS_ADD:
		result = left + right;
		break;
	case X86_INS_SHL:
		result = left << (right & 63);
		break;
	case X86_INS_SHR:
		result = left >> (right & 63);
		break;
	default:
		return false;
	}
	if (id == X86_INS_CMP || id == X86_INS_SUB)
		compare(m, left, right, ops[0].size);
	else if (id == X86_INS_ADD || id == X86_INS_SHL || id == X86_INS_SHR)
		m->compared_size = 0;
	else
		compare(m, result, 0, ops[0].size);
	if (id != X86_INS_CMP && id != X86_INS_TEST)
		set(m, &ops[0], result);
	return true;
}

static void step(struct machine *m, const cs_insn *insn)
{
	const cs_x86 *x86 = &insn->detail->x86;
	const cs_x86_op *ops = x86->operands;
	uint64_t next = m->pc;

	switch (insn->id) {
	case X86_INS_NOP:
	case X86_INS_ENDBR64:
		break;
	case X86_INS_MOV:
	case X86_INS_MOVABS:
	case X86_INS_MOVZX:
		set(m, &ops[0], get(m, &ops[1]));
		break;
	case X86_INS_MOVSX:
	case X86_INS_MOVSXD:
		set(m, &ops[0], with_sign(get(m, &ops[1]), ops[1].size));
		break;
	case X86_INS_CDQE:
		m->registers[X86_64_RAX] = with_sign(m->registers[X86_64_RAX], 4);
		break;
	case X86_INS_LEA:
		set(m, &ops[0], address_of(m, &ops[1].mem));
		break;
	case X86_INS_PUSH:
		push(m, get(m, &ops[0]));
		break;
	case X86_INS_POP:
		set(m, &ops[0], pop(m));
		break;
	case X86_INS_LEAVE:
		m->registers[X86_64_RSP] = m->registers[X86_64_RBP];
		m->registers[X86_64_RBP] = pop(m);
		break;
	case X86_INS_CALL:
		m->pc = get(m, &ops[0]);
		push(m, next);
		break;
	case X86_INS_JMP:
		m->pc = get(m, &ops[0]);
		break;
	case X86_INS_RET:
		m->pc = pop(m);
		break;
	default:
		if (!step_conditional(m, x86) &&
		    (x86->op_count != 2 || !step_arithmetic(m, insn->id, ops)))
			m->failed = true;
	}
}

bool evaluate_function(const struct evaluation *evaluation, uint64_t elf_addr, uint64_t argument,
		       uint64_t *result)
{
	struct machine m = { .evaluation = evaluation,
			     .pc = elf_addr + evaluation->bias,
			     .failed = evaluation->binary->machine != EM_X86_64 };

	m.registers[X86_64_RDI] = argument;
	m.registers[X86_64_RSP] = STACK_START + STACK_SIZE;
	push(&m, FINAL_RETURN);
	for (int steps = 0; steps < MAX_STEPS && !m.failed && m.pc != FINAL_RETURN; steps++) {
		struct slice code = binary_bytes_at(evaluation->binary, m.pc - evaluation->bias);
		struct x86_64_instruction insn;

		if (!x86_64_decode(code, m.pc, &insn) || !insn.details)
			return false;
		m.pc += insn.len;
		step(&m, insn.details);
	}
	*result = m.registers[X86_64_RAX];
	return !m.failed && m.pc == FINAL_RETURN;
}

size_t list_variable_uses(struct slice code, uint64_t elf_addr, struct variable_use *uses,
			  size_t most)
{
	struct x86_64_instruction insn;
	size_t count = 0;

	while (count < most && x86_64_decode(code, elf_addr, &insn)) {
		const cs_insn *details = insn.details;

		elf_addr += insn.len;
		code = (struct slice){ .ptr = code.ptr + insn.len, .len = code.len - insn.len };
		for (size_t i = 0; details && i < details->detail->x86.op_count; i++) {
			const cs_x86_op *op = &details->detail->x86.operands[i];

			if (op->type != X86_OP_MEM || op->mem.base != X86_REG_RIP || count == most)
				continue;
			uses[count++] = (struct variable_use){
				.elf_addr = elf_addr + op->mem.disp,
				.size = details->id == X86_INS_LEA ? 0 : op->size,
			};
		}
	}
	return count;
}
