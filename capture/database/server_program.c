#include "capture/database/server_program.h"

#define MAX_OBJECT_SIZE MIB

bool server_program_init(struct server_program *program, struct space *space)
{
	*program = (struct server_program){ 0 };
	VEC_FOR_EACH (index, &space->code) {
		if (!space->regions.items[*index].is_executable_file)
			continue;

		const struct region *code =
			space_code_at(space, space->regions.items[*index].start);

		if (!code)
			return false;
		program->binary = code->binary;
		program->bias = code->bias;
		program->path = code->path;
		if (code->binary)
			exports_init(&program->exports, code->binary);
		return true;
	}
	return false;
}

static bool find_export(const struct server_program *program, const char *name, Elf64_Sym *symbol)
{
	return program->binary && exports_find(&program->exports, name, symbol);
}

bool program_exports(const struct server_program *program, const char *name)
{
	Elf64_Sym symbol;

	return find_export(program, name, &symbol);
}

uint64_t program_address_of(const struct server_program *program, const char *name, uint64_t *size)
{
	Elf64_Sym symbol;
	bool is_found = find_export(program, name, &symbol);

	if (size)
		*size = is_found ? symbol.st_size : 0;
	return is_found ? program->bias + symbol.st_value : 0;
}

struct place program_variable(const struct server_program *program, const char *name)
{
	Elf64_Sym symbol;

	if (!find_export(program, name, &symbol) || ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT ||
	    symbol.st_size > 8)
		return (struct place){ 0 };
	return place_load((struct place){ .base = BASE_PROGRAM }, symbol.st_value, symbol.st_size);
}

struct traced_code program_function(const struct server_program *program, const char *name)
{
	Elf64_Sym symbol;

	if (!find_export(program, name, &symbol) || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC)
		return (struct traced_code){ .bytes = slice_of("") };

	struct slice bytes = binary_bytes_at(program->binary, symbol.st_value);

	return (struct traced_code){ .bytes = { bytes.ptr, MIN(bytes.len, symbol.st_size) },
				     .elf_addr = symbol.st_value,
				     .machine = program->binary->machine,
				     .binary = program->binary };
}

struct getter program_getter(const struct server_program *program, const char *name)
{
	return getter_follow(program_function(program, name), 0);
}

struct place place_loaded_from(enum place_base base, struct place place)
{
	bool is_near = base != BASE_ARGUMENT || place.offsets[0] < MAX_OBJECT_SIZE;

	if (place.base != base || !place.loads || place.offsets[place.loads] || !is_near)
		return (struct place){ 0 };
	return place;
}
