#include "unwind/code/getter.h"

#include <capstone.h>

#define MAX_INSTRUCTIONS 24

enum { RAX, RDX, RCX, RSI, RDI, R8, TRACKED_COUNT };

static const x86_reg tracked[TRACKED_COUNT][3] = {
	[RAX] = { X86_REG_RAX, X86_REG_EAX, X86_REG_AL },
	[RDX] = { X86_REG_RDX, X86_REG_EDX, X86_REG_DL },
	[RCX] = { X86_REG_RCX, X86_REG_ECX, X86_REG_CL },
	[RSI] = { X86_REG_RSI, X86_REG_ESI, X86_REG_SIL },
	[RDI] = { X86_REG_RDI, X86_REG_EDI, X86_REG_DIL },
	[R8] = { X86_REG_R8, X86_REG_R8D, X86_REG_R8B },
};

struct machine {
	struct place registers[TRACKED_COUNT];
	struct place compared; /* with zero */
	struct place first_field;
};

struct decoder {
	csh handle;
	cs_insn *insn;
	struct getter_code rest;
};

static void decoder_init(struct decoder *d, struct getter_code code)
{
	*d = (struct decoder){ .rest = code };
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &d->handle) != CS_ERR_OK)
		return;
	cs_option(d->handle, CS_OPT_DETAIL, CS_OPT_ON);
	d->insn = cs_malloc(d->handle);
}

static void decoder_deinit(struct decoder *d)
{
	if (d->insn)
		cs_free(d->insn, 1);
	cs_close(&d->handle);
}

static bool decode_next(struct decoder *d)
{
	const uint8_t *bytes = (const uint8_t *)d->rest.bytes.ptr;
	bool decoded = d->insn && cs_disasm_iter(d->handle, &bytes, &d->rest.bytes.len,
						 &d->rest.elf_addr, d->insn);

	d->rest.bytes.ptr = (const char *)bytes;
	return decoded;
}

static bool is_constant(struct place place)
{
	return place.base == BASE_ZERO && !place.loads;
}

static struct place add_offset(struct place place, uint64_t offset)
{
	if (place.mask || (place.loads && place.size != 8))
		return (struct place){ 0 };
	place.offsets[place.loads] += offset;
	return place;
}

struct place place_load(struct place address, uint64_t offset, uint8_t size)
{
	struct place place = add_offset(address, offset);

	if (!place.base || place.loads == MAX_LOADS || size > 8)
		return (struct place){ 0 };
	/* The word that the thread pointer points at holds the thread pointer. */
	if (place.base == BASE_THREAD_POINTER && !place.loads && !place.offsets[0] && size == 8)
		return place;
	place.loads++;
	place.size = size;
	return place;
}

static struct place *register_slot(struct machine *m, x86_reg reg)
{
	for (size_t i = 0; i < TRACKED_COUNT; i++)
		if (reg == tracked[i][0] || reg == tracked[i][1] || reg == tracked[i][2])
			return &m->registers[i];
	return NULL;
}

static struct place register_value(struct machine *m, x86_reg reg, uint8_t size)
{
	const struct place *slot = register_slot(m, reg);
	struct place place = slot ? *slot : (struct place){ 0 };

	if (size == 8 || (is_constant(place) && place.offsets[0] >> 8 * size == 0))
		return place;
	if (!place.loads || place.offsets[place.loads])
		return (struct place){ 0 };
	place.size = MIN(place.size, size);
	return place;
}

static struct place address_of(struct machine *m, const cs_insn *insn, const x86_op_mem *mem)
{
	struct place base = { BASE_ZERO };

	if (mem->index != X86_REG_INVALID)
		return (struct place){ 0 };
	if (mem->base == X86_REG_RIP)
		base = (struct place){ BASE_PROGRAM, .offsets = { insn->address + insn->size } };
	else if (mem->base != X86_REG_INVALID)
		base = register_value(m, mem->base, 8);
	if (mem->segment != X86_REG_INVALID)
		base.base = mem->segment == X86_REG_FS && is_constant(base) ? BASE_THREAD_POINTER
									    : BASE_UNKNOWN;
	return add_offset(base, mem->disp);
}

static struct place operand_value(struct machine *m, const cs_insn *insn, int index)
{
	const cs_x86_op *operand = &insn->detail->x86.operands[index];

	if (operand->type == X86_OP_IMM)
		return (struct place){ BASE_ZERO, .offsets = { operand->imm } };
	if (operand->type == X86_OP_REG)
		return register_value(m, operand->reg, operand->size);

	struct place place = place_load(address_of(m, insn, &operand->mem), 0, operand->size);

	if (!m->first_field.base && place.base == BASE_ARGUMENT)
		m->first_field = place;
	return place;
}

static struct place masked(struct place one, struct place other)
{
	struct place place = is_constant(one) ? other : one;
	struct place mask = is_constant(one) ? one : other;

	if (!is_constant(mask) || !mask.offsets[0] || !place.loads || place.mask)
		return (struct place){ 0 };
	place.mask = mask.offsets[0];
	return place;
}

static struct place summed(struct place one, struct place other)
{
	if (is_constant(one))
		return add_offset(other, one.offsets[0]);
	return is_constant(other) ? add_offset(one, other.offsets[0]) : (struct place){ 0 };
}

/* False for a store, or for a register whose parts could overlap a tracked one unnoticed. */
static bool assign(struct machine *m, const cs_x86_op *target, struct place value)
{
	struct place *slot = target->type == X86_OP_REG ? register_slot(m, target->reg) : NULL;

	if (slot)
		*slot = value;
	return slot || (target->type == X86_OP_REG && target->size == 8);
}

static bool step_with_two_operands(struct machine *m, const cs_insn *insn)
{
	const cs_x86_op *target = &insn->detail->x86.operands[0], *source = target + 1;
	bool same_register = target->type == X86_OP_REG && source->type == X86_OP_REG &&
			     target->reg == source->reg;

	if (insn->id == X86_INS_LEA)
		return target->size == 8 && assign(m, target, address_of(m, insn, &source->mem));

	struct place value = operand_value(m, insn, 1);

	if (insn->id == X86_INS_MOV || insn->id == X86_INS_MOVZX)
		return assign(m, target, value);

	struct place old = operand_value(m, insn, 0);

	m->compared = (struct place){ 0 };
	switch (insn->id) {
	case X86_INS_ADD:
		return target->size == 8 && assign(m, target, summed(old, value));
	case X86_INS_AND:
		m->compared = masked(old, value);
		return assign(m, target, m->compared);
	case X86_INS_XOR:
		return same_register && assign(m, target, (struct place){ BASE_ZERO });
	case X86_INS_TEST:
		m->compared = same_register ? old : masked(old, value);
		return true;
	case X86_INS_CMP:
		m->compared = old;
		return is_constant(value) && !value.offsets[0];
	default:
		return false;
	}
}

/* False if the instruction is not understood. */
static bool step(struct machine *m, const cs_insn *insn)
{
	const cs_x86 *x86 = &insn->detail->x86;

	switch (insn->id) {
	case X86_INS_NOP:
	case X86_INS_ENDBR64:
	case X86_INS_PUSH:
		return true;
	case X86_INS_POP:
		return assign(m, x86->operands, (struct place){ 0 });
	case X86_INS_SETNE:
		return assign(m, x86->operands, m->compared);
	default:
		return x86->op_count == 2 && step_with_two_operands(m, insn);
	}
}

struct getter getter_follow(struct getter_code code, uint64_t second_argument)
{
	struct machine m = { .registers = {
				     [RDI] = { BASE_ARGUMENT },
				     [RSI] = { BASE_ZERO, .offsets = { second_argument } } } };
	CLEANUP(decoder_deinit) struct decoder decoder;

	decoder_init(&decoder, code);
	for (int i = 0; i < MAX_INSTRUCTIONS && decode_next(&decoder); i++) {
		if (decoder.insn->id == X86_INS_RET)
			return (struct getter){ m.registers[RAX], m.registers[RDX], m.first_field };
		if (!step(&m, decoder.insn))
			break;
	}
	return (struct getter){ .first_field = m.first_field };
}

uint64_t field_cleared_by(struct getter_code code, uint32_t bits)
{
	CLEANUP(decoder_deinit) struct decoder decoder;
	uint64_t offset = 0;

	decoder_init(&decoder, code);
	while (decode_next(&decoder)) {
		const cs_x86_op *target = &decoder.insn->detail->x86.operands[0],
				*mask = target + 1;

		if (decoder.insn->id != X86_INS_AND || target->type != X86_OP_MEM ||
		    target->size != 4 || target->mem.index != X86_REG_INVALID ||
		    mask->type != X86_OP_IMM || (uint32_t)mask->imm != ~bits)
			continue;
		if (target->mem.disp <= 0 || (offset && offset != (uint64_t)target->mem.disp))
			return 0;
		offset = target->mem.disp;
	}
	return offset;
}
