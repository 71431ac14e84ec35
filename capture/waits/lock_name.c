#include "capture/waits/lock_name.h"

#include <inttypes.h>

#include "samples/names.h"
#include "unwind/symbols/section.h"

/* A file's variables follow its code, and those that start as zero are in no file's mapping. */
static const struct region *code_below(struct space *space, uint64_t addr)
{
	const struct region *nearest = NULL;

	VEC_FOR_EACH (index, &space->code)
		if (space->regions.items[*index].start <= addr && space->regions.items[*index].path)
			nearest = &space->regions.items[*index];
	return nearest ? space_code_at(space, nearest->start) : NULL;
}

static bool is_in_file(const struct binary *binary, uint64_t elf_addr)
{
	VEC_FOR_EACH (segment, &binary->segments)
		if (segment->p_type == PT_LOAD && elf_addr - segment->p_vaddr < segment->p_memsz)
			return true;
	return false;
}

string_id lock_name(struct unwinder *unwinder, struct space *space, uint64_t addr)
{
	const struct region *code = code_below(space, addr);
	struct frame named = { 0 };
	struct symbol symbol;

	if (!code || !code->binary || !is_in_file(code->binary, addr - code->bias) ||
	    !symbolizer_data_symbol(unwinder_symbolizer(unwinder), code->binary, addr - code->bias,
				    &symbol))
		return 0;
	frame_set_function(space->profile, &named, slice_of(symbol.name));

	uint64_t offset = addr - code->bias - symbol.start;
	AUTO_FREE char *inside =
		must_format("%s+0x%" PRIx64, profile_text(space->profile, named.name), offset);

	return offset ? profile_add_text(space->profile, inside) : named.name;
}

struct variable_search {
	struct profile *profile;
	struct slice name;
	struct slice last_word; /* which a mangled name has in plain */
	struct variable *found;
	size_t count, capacity;
};

static bool has_name(const struct variable_search *search, const char *symbol)
{
	struct frame named = { 0 };

	if (!symbol ||
	    !memmem(symbol, strlen(symbol), search->last_word.ptr, search->last_word.len))
		return false;
	frame_set_function(search->profile, &named, slice_of(symbol));
	return named.name == profile_add_string(search->profile, search->name);
}

static void add_variable(struct variable_search *search, struct variable variable)
{
	for (size_t i = 0; i < search->count; i++)
		if (search->found[i].addr == variable.addr)
			return;
	if (search->count < search->capacity)
		search->found[search->count++] = variable;
}

static void search_file(struct variable_search *search, const struct binary *file, uint64_t bias)
{
	static const char *const tables[][2] = { { ".symtab", ".strtab" },
						 { ".dynsym", ".dynstr" } };

	for (size_t i = 0; file && i < ARRAY_LEN(tables); i++) {
		struct slice symbols = section_named_bytes(file, tables[i][0]);
		struct slice names = section_named_bytes(file, tables[i][1]);
		Elf64_Sym symbol;

		for (size_t at = 0; at + sizeof(symbol) <= symbols.len; at += sizeof(symbol)) {
			memcpy(&symbol, symbols.ptr + at, sizeof(symbol));
			if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT &&
			    symbol.st_shndx != SHN_UNDEF &&
			    has_name(search, section_string(names, symbol.st_name)))
				add_variable(search, (struct variable){ symbol.st_value + bias,
									symbol.st_size });
		}
	}
}

size_t find_variables(struct unwinder *unwinder, struct space *space, const char *name,
		      struct variable *found, size_t capacity)
{
	struct slice rest = slice_of(name);
	struct variable_search search = { space->profile, slice_take_until(&rest, '+'),
					  .found = found, .capacity = capacity };
	const char *colon = memrchr(name, ':', search.name.len);
	uint64_t offset = 0;

	search.last_word = slice_between(colon ? colon + 1 : name, slice_end(search.name));
	if (rest.len && !(slice_take(&rest, "0x") && slice_take_hex(&rest, &offset) && !rest.len))
		return 0;
	VEC_FOR_EACH (index, &space->code) {
		const struct region *code =
			space_code_at(space, space->regions.items[*index].start);

		if (!code->binary)
			continue;
		search_file(&search, code->binary, code->bias);
		search_file(&search,
			    symbolizer_debug_file(unwinder_symbolizer(unwinder), code->binary),
			    code->bias);
	}
	for (size_t i = 0; i < search.count && offset; i++)
		found[i] = (struct variable){ found[i].addr + offset, 1 };
	return search.count;
}
