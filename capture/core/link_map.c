#include "capture/core/link_map.h"

#include "base/cursor.h"

#define MAX_LIBRARIES 65536
#define SMALLEST_PAGE_SIZE 4096

static uint64_t word_at(const struct core_file *core, uint64_t addr)
{
	struct slice bytes = core_memory_at(core, addr);
	struct cursor c = cursor_over(bytes.ptr, bytes.len);

	return cursor_uint(&c, 8);
}

static void add_segments(struct core_file *core, const struct binary *binary, struct slice path,
			 uint64_t bias)
{
	VEC_FOR_EACH (segment, &binary->segments) {
		uint64_t slack = segment->p_vaddr % SMALLEST_PAGE_SIZE;
		uint64_t start = bias + segment->p_vaddr;

		if (segment->p_type == PT_LOAD)
			VEC_PUSH(&core->mappings, { .start = start - slack,
						    .end = start + segment->p_filesz,
						    .file_off = segment->p_offset - slack,
						    .path = path });
	}
}

/* The dynamic linker leaves the address of its struct r_debug in the program's DT_DEBUG. */
static uint64_t first_link_addr(const struct core_file *core, uint64_t dynamic_addr)
{
	struct slice bytes = core_memory_at(core, dynamic_addr);
	struct cursor c = cursor_over(bytes.ptr, bytes.len);

	for (uint64_t tag; (tag = cursor_uint(&c, 8)) != DT_NULL;) {
		uint64_t value = cursor_uint(&c, 8);

		if (tag == DT_DEBUG)
			return word_at(core, value + 8);
	}
	return 0;
}

static void add_libraries(struct core_file *core, struct core_binaries *binaries, uint64_t link)
{
	enum { LINK_BIAS = 0, LINK_NAME = 8, LINK_NEXT = 24 };

	for (size_t i = 0; link && i < MAX_LIBRARIES; i++, link = word_at(core, link + LINK_NEXT)) {
		struct slice path = core_string_at(core, word_at(core, link + LINK_NAME));
		uint64_t bias = word_at(core, link + LINK_BIAS);
		/* The program and the vDSO are in the list too, without a path. */
		const struct binary *binary =
			memchr(path.ptr, '/', path.len)
				? core_binary_open(binaries, path, false, bias)
				: NULL;

		if (binary)
			add_segments(core, binary, path, bias);
	}
}

/* Where the ELF header is that names the process's entry point; 0 if it was not dumped. */
static uint64_t program_header_addr(const struct core_file *core)
{
	VEC_FOR_EACH (segment, &core->segments) {
		uint64_t entry = word_at(core, segment->start + offsetof(Elf64_Ehdr, e_entry));

		if (slice_starts_with(segment->bytes, ELFMAG) &&
		    (entry == core->entry_addr || segment->start + entry == core->entry_addr))
			return segment->start;
	}
	return 0;
}

void link_map_add_mappings(struct core_file *core, struct core_binaries *binaries)
{
	const char *given = binaries->options->executable;
	struct slice path = given ? slice_of(given) : core_string_at(core, core->program_path_addr);
	const struct binary *program = core_binary_open(binaries, path.len ? path : core->name,
							true, program_header_addr(core));
	GElf_Ehdr header;

	if (!program || !gelf_getehdr(program->elf, &header))
		return;

	uint64_t bias = core->entry_addr - header.e_entry;
	const GElf_Phdr *dynamic = binary_segment(program, PT_DYNAMIC);

	add_segments(core, program, path.len ? path : core->name, bias);
	if (dynamic)
		add_libraries(core, binaries, first_link_addr(core, bias + dynamic->p_vaddr));
}
