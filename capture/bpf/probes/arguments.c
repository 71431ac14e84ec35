#include "capture/bpf/probes/arguments.h"

#include "unwind/arch.h"
#include "unwind/code/exports.h"
#include "unwind/code/getter.h"

/* Before Go 1.17, most functions for x86-64 begin by loading the goroutine from its thread. */
static int32_t find_goroutine_offset(const struct catalog_file *file)
{
	static const char direct[] = "\x64\x48\x8b\x0c\x25"; /* mov %fs:OFFSET, %rcx */
	static const char number[] = "\x48\xc7\xc1";	     /* mov $OFFSET, %rcx */
	static const char load[] = "\x64\x48\x8b\x09";	     /* mov %fs:(%rcx), %rcx */
	struct go_function function;
	int32_t offset = 0;

	for (size_t i = 0; i < file->go.function_count && !offset; i++) {
		if (!go_table_function(&file->go, i, &function))
			continue;

		struct slice code = binary_bytes_at(file->binary, function.start);

		if (code.len >= 16 &&
		    (slice_take(&code, direct) ||
		     (slice_take(&code, number) &&
		      memcmp(code.ptr + sizeof(offset), load, strlen(load)) == 0)))
			memcpy(&offset, code.ptr, sizeof(offset));
	}
	return offset;
}

int calling_convention_of(const struct catalog_file *file, const struct symbol *function,
			  struct calling_convention *out, struct error *err)
{
	bool is_x86 = arch_of_host() == &arch_x86_64;
	int rc = catalog_check_go_version(file, err);
	struct go_function go;

	*out = (struct calling_convention){ .arguments = ARGUMENTS_OF_C };
	if (rc < 0 || !file->has_go_table || !go_table_function_at(&file->go, function->start, &go))
		return rc;

	bool has_register_abi = file->go.version >= (is_x86 ? 17 : 18);
	bool has_stack_abi =
		!has_register_abi || slice_ends_with(slice_of(function->name), ".abi0");

	out->arguments = has_stack_abi ? ARGUMENTS_ON_GO_STACK : ARGUMENTS_IN_GO_REGISTERS;
	out->go_stack_bytes = go.argument_bytes;
	/* Only a symbol tells which convention a function in assembly has. */
	if (has_register_abi && go.is_assembly && function->name == go.name)
		out->arguments = ARGUMENTS_UNKNOWN;
	/* Neither assembly nor its callers need keep the goroutine in its register. */
	out->has_goroutine = !go.is_assembly && has_register_abi != has_stack_abi;
	if (out->has_goroutine && is_x86 && !has_register_abi &&
	    !(out->goroutine_offset = find_goroutine_offset(file)))
		return error_set(err, ENOTSUP,
				 "a library that was built before Go 1.17 is not understood");
	return 0;
}

/* OPERAND_NO_REG for an argument on the stack. */
static uint8_t argument_register(unsigned arg, enum argument_places places)
{
	static const uint8_t c_order[] = { X86_64_RDI, X86_64_RSI, X86_64_RDX,
					   X86_64_RCX, X86_64_R8,  X86_64_R9 };
	static const uint8_t go_order[] = { X86_64_RAX, X86_64_RBX, X86_64_RCX,
					    X86_64_RDI, X86_64_RSI, X86_64_R8,
					    X86_64_R9,	X86_64_R10, X86_64_R11 };
	bool is_go = places == ARGUMENTS_IN_GO_REGISTERS;

	if (!is_go && places != ARGUMENTS_OF_C)
		return OPERAND_NO_REG;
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
static bool has_length(const struct probe_field *field, enum argument_places places)
{
	return places != ARGUMENTS_OF_C && field->type == VALUE_STR && !field->step_count &&
	       !field->variable;
}

static uint8_t length_register(const struct probe_field *field, enum argument_places places)
{
	return has_length(field, places) ? argument_register(field->arg + 1, places)
					 : OPERAND_NO_REG;
}

uint32_t argument_registers(const struct probe *probe, enum argument_places places)
{
	uint32_t bits = 0;

	for (unsigned i = 0; i < probe->field_count; i++) {
		if (probe->fields[i].variable)
			continue;

		uint8_t reg = argument_register(probe->fields[i].arg, places);
		uint8_t length = length_register(&probe->fields[i], places);

		bits |= (reg < MAX_REGS ? REG_BIT(reg) : 0) |
			(length < MAX_REGS ? REG_BIT(length) : 0);
	}
	return bits;
}

static int find_export(const struct binary *binary, const char *name, unsigned type,
		       Elf64_Sym *symbol, struct error *err)
{
	struct exports exports;

	exports_init(&exports, binary);
	if (exports_find(&exports, name, symbol) && ELF64_ST_TYPE(symbol->st_info) == type)
		return 0;
	return error_set(err, ENOENT, "%s exports no %s %s", binary->path,
			 type == STT_FUNC ? "function" : "variable", name);
}

/* Where the file is loaded differs from process to process, so it counts from the probe. */
static int find_variable(const struct binary *binary, uint64_t probe_addr, const char *name,
			 struct operand *out, struct error *err)
{
	Elf64_Sym symbol;
	int rc = find_export(binary, name, STT_OBJECT, &symbol, err);

	if (rc < 0)
		return rc;
	*out = (struct operand){ .offset = (int64_t)(symbol.st_value - probe_addr),
				 .base = OPERAND_PC,
				 .index = OPERAND_NO_REG,
				 .size = MIN(symbol.st_size ?: sizeof(uint64_t), sizeof(uint64_t)),
				 .is_signed = true,
				 .is_in_memory = true };
	return 0;
}

static int find_accessed_offset(const struct binary *binary, const char *name, int32_t *offset,
				struct error *err)
{
	Elf64_Sym symbol;
	int rc = find_export(binary, name, STT_FUNC, &symbol, err);

	if (rc < 0)
		return rc;

	struct traced_code code = { .bytes = binary_bytes_at(binary, symbol.st_value),
				    .elf_addr = symbol.st_value,
				    .machine = arch_of_host()->elf_machine,
				    .binary = binary };

	code.bytes.len = MIN(code.bytes.len, symbol.st_size);

	struct place result = getter_follow(code, 0).result;

	if (result.base != BASE_ARGUMENT || result.loads > 1 || result.offsets[0] > INT32_MAX ||
	    (result.loads && (place_addend(result) || result.size != sizeof(uint64_t))))
		return error_set(err, ENOTSUP,
				 "%s does more than return a word of its argument, or its address",
				 name);
	*offset = (int32_t)result.offsets[0];
	return 0;
}

static int add_reader(struct site *site, const struct probe_field *field,
		      const struct binary *binary, const struct operand *operand,
		      uint8_t length_word, struct error *err)
{
	struct field_reader *reader = &site->fields[site->field_count++];

	*reader = (struct field_reader){
		.offset = operand->offset,
		.base = register_word(operand->base),
		.index = register_word(operand->index),
		.length = length_word,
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
	return field->accessor ? find_accessed_offset(binary, field->accessor, reader->steps, err)
			       : 0;
}

int site_read_arguments(struct site *site, const struct probe *probe, const struct binary *binary,
			uint64_t elf_addr, const struct calling_convention *convention,
			struct error *err)
{
	const enum argument_places places = convention->arguments;
	const bool is_on_go_stack = places == ARGUMENTS_ON_GO_STACK;
	/* Go leaves a word for the link register below them. */
	const unsigned gap = is_on_go_stack && arch_of_host()->link;
	unsigned in_registers = 0;

	while (argument_register(in_registers, places) != OPERAND_NO_REG)
		in_registers++;

	unsigned go_words = is_on_go_stack ? (convention->go_stack_bytes + 7) / 8 : in_registers;

	for (unsigned i = 0; i < probe->field_count; i++) {
		const struct probe_field *field = &probe->fields[i];
		struct operand operand = { .base = argument_register(field->arg, places),
					   .index = OPERAND_NO_REG,
					   .size = sizeof(uint64_t) };
		int rc = 0;

		if (!field->variable && places != ARGUMENTS_OF_C &&
		    field->arg + has_length(field, places) >= go_words)
			return error_set(
				err, EINVAL,
				"only %u words of this Go function's arguments can be read",
				go_words);
		if (field->variable) {
			rc = find_variable(binary, elf_addr, field->variable, &operand, err);
		} else if (field->arg >= in_registers) {
			operand.base = arch_of_host()->sp;
			operand.is_in_memory = true;
			operand.offset =
				site->depth + operand.size * (gap + field->arg - in_registers);
		}
		if (rc == 0)
			rc = add_reader(site, field, binary, &operand,
					is_on_go_stack && has_length(field, places)
						? NEXT_WORD_IN_MEMORY
						: register_word(length_register(field, places)),
					err);
		if (rc < 0)
			return rc;
	}
	return 0;
}

int site_read_usdt_arguments(struct site *site, const struct probe *probe,
			     const struct binary *binary, const struct usdt_probe *usdt,
			     struct error *err)
{
	for (unsigned i = 0; i < probe->field_count; i++) {
		const struct probe_field *field = &probe->fields[i];
		struct operand operand;
		int rc = field->variable ? find_variable(binary, usdt->elf_addr, field->variable,
							 &operand, err)
					 : usdt_argument(binary, usdt, field->arg, &operand, err);

		if (rc < 0 || (rc = add_reader(site, field, binary, &operand, NO_WORD, err)) < 0)
			return rc;
	}
	return 0;
}
