#include "unwind/locks/lock_name.h"

#include <inttypes.h>

#include "samples/names.h"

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
