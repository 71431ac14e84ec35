#include "capture/bpf/probes/arguments.h"

#include "unwind/arch.h"

/* OPERAND_NO_REG for an argument on the stack. */
static uint8_t argument_register(unsigned arg, bool is_go)
{
	static const uint8_t c_order[] = { X86_64_RDI, X86_64_RSI, X86_64_RDX,
					   X86_64_RCX, X86_64_R8,  X86_64_R9 };
	static const uint8_t go_order[] = { X86_64_RAX, X86_64_RBX, X86_64_RCX,
					    X86_64_RDI, X86_64_RSI, X86_64_R8,
					    X86_64_R9,	X86_64_R10, X86_64_R11 };

	if (arch_of_host() == &arch_aarch64)
		return arg < (is_go ? 16 : 8) ? arg : OPERAND_NO_REG;
	if (is_go)
		return arg < ARRAY_LEN(go_order) ? go_order[arg] : OPERAND_NO_REG;
	return arg < ARRAY_LEN(c_order) ? c_order[arg] : OPERAND_NO_REG;
}

uint8_t register_word(uint8_t reg)
{
	const struct arch *arch = arch_of_host();
	uint64_t words[MAX_PRSTATUS_WORDS];
	struct registers regs = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		words[i] = i;
	arch->load_prstatus(&regs, words);
	return reg == OPERAND_PC	       ? regs.pc
	       : register_is_known(&regs, reg) ? regs.values[reg]
					       : NO_WORD;
}

/* A string of Go's is a pointer and a length. */
static uint8_t length_register(const struct probe_field *field, bool is_go)
{
	return is_go && field->type == VALUE_STR && !field->step_count
		       ? argument_register(field->arg + 1, true)
		       : OPERAND_NO_REG;
}

uint32_t argument_registers(const struct probe *probe, bool is_go)
{
	uint32_t bits = 0;

	for (unsigned i = 0; i < probe->field_count; i++) {
		uint8_t reg = argument_register(probe->fields[i].arg, is_go);
		uint8_t length = length_register(&probe->fields[i], is_go);

		bits |= (reg < MAX_REGS ? REG_BIT(reg) : 0) |
			(length < MAX_REGS ? REG_BIT(length) : 0);
	}
	return bits;
}

static void add_reader(struct site *site, const struct probe_field *field,
		       const struct operand *operand, uint8_t length)
{
	struct field_reader *reader = &site->fields[site->field_count++];

	*reader = (struct field_reader){
		.offset = operand->offset,
		.base = register_word(operand->base),
		.index = register_word(operand->index),
		.length = register_word(length),
		.scale = operand->scale,
		.size = operand->size,
		.is_signed = operand->is_signed && field->type != VALUE_HEX,
		.is_in_memory = operand->is_in_memory,
		.is_text = field->type == VALUE_STR,
		.step_count = field->step_count,
		.condition_field_plus_one = field->has_condition ? field->condition_field + 1 : 0,
		.condition_value = field->condition_value,
	};
	memcpy(reader->steps, field->steps, sizeof(reader->steps));
}

int site_read_arguments(struct site *site, const struct probe *probe, bool is_go, struct error *err)
{
	unsigned in_registers = 0;

	while (argument_register(in_registers, is_go) != OPERAND_NO_REG)
		in_registers++;
	for (unsigned i = 0; i < probe->field_count; i++) {
		const struct probe_field *field = &probe->fields[i];
		struct operand operand = { .base = argument_register(field->arg, is_go),
					   .index = OPERAND_NO_REG,
					   .size = sizeof(uint64_t) };

		if (field->arg >= in_registers && is_go)
			return error_set(err, EINVAL,
					 "only arg0 to arg%u of a Go function can be read",
					 in_registers - 1);
		if (field->arg >= in_registers) {
			operand.base = arch_of_host()->sp;
			operand.is_in_memory = true;
			operand.offset = site->depth + operand.size * (field->arg - in_registers);
		}
		add_reader(site, field, &operand, length_register(field, is_go));
	}
	return 0;
}

int site_read_usdt_arguments(struct site *site, const struct probe *probe,
			     const struct binary *binary, const struct usdt_probe *usdt,
			     struct error *err)
{
	for (unsigned i = 0; i < probe->field_count; i++) {
		struct operand operand;
		int rc = usdt_argument(binary, usdt, probe->fields[i].arg, &operand, err);

		if (rc < 0)
			return rc;
		add_reader(site, &probe->fields[i], &operand, OPERAND_NO_REG);
	}
	return 0;
}
