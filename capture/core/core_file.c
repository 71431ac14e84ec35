#include "capture/core/core_file.h"

#include <elf.h>

#include "base/cursor.h"

/* Offsets in the kernel's struct elf_prstatus and elf_prpsinfo, on every 64-bit processor. */
#define PRSTATUS_PID 32
#define PRSTATUS_REGISTERS 112
#define PRPSINFO_PID 24
#define PRPSINFO_NAME 40
#define PRPSINFO_NAME_LEN 16
#define X86_64_ORIG_RAX_WORD 15
#define X86_64_FS_BASE_WORD 21

bool is_core_file(struct slice start)
{
	return start.len >= CORE_SIGNATURE_LEN && slice_starts_with(start, ELFMAG) &&
	       start.ptr[EI_NIDENT] + start.ptr[EI_NIDENT + 1] == ET_CORE;
}

static struct slice part_of(struct slice bytes, uint64_t offset, uint64_t len)
{
	if (offset > bytes.len)
		return slice_of("");
	return (struct slice){ bytes.ptr + offset, MIN(len, bytes.len - offset) };
}

static bool copy_part(struct slice bytes, uint64_t offset, void *out, size_t len)
{
	struct slice part = part_of(bytes, offset, len);

	memcpy(out, part.ptr, part.len);
	return part.len == len;
}

static void read_thread(struct core_file *core, struct slice note)
{
	uint64_t words[MAX_PRSTATUS_WORDS];
	struct core_thread thread = { .syscall = -1 };

	if (!copy_part(note, PRSTATUS_REGISTERS, words,
		       core->arch->prstatus_words * sizeof(*words)))
		return;
	copy_part(note, PRSTATUS_PID, &thread.tid, sizeof(thread.tid));
	core->arch->load_prstatus(&thread.regs, words);
	if (core->arch == &arch_x86_64) {
		thread.syscall = (long)words[X86_64_ORIG_RAX_WORD];
		thread.thread_pointer = words[X86_64_FS_BASE_WORD];
	}
	VEC_PUSH(&core->threads, thread);
}

static void read_process(struct core_file *core, struct slice note)
{
	struct slice name = part_of(note, PRPSINFO_NAME, PRPSINFO_NAME_LEN);

	copy_part(note, PRPSINFO_PID, &core->pid, sizeof(core->pid));
	core->name = slice_take_until(&name, '\0');
}

static void read_auxiliary_vector(struct core_file *core, struct slice note)
{
	for (struct cursor c = cursor_over(note.ptr, note.len); cursor_left(&c);) {
		uint64_t type = cursor_uint(&c, 8), value = cursor_uint(&c, 8);

		if (type == AT_ENTRY)
			core->entry_addr = value;
		else if (type == AT_SYSINFO_EHDR)
			core->vdso_addr = value;
		else if (type == AT_EXECFN)
			core->program_path_addr = value;
	}
}

/* A count and a page size, three words for each mapping, and then all the paths. */
static void read_mappings(struct core_file *core, struct slice note)
{
	enum { ENTRY_SIZE = 24 };
	struct cursor c = cursor_over(note.ptr, note.len);
	uint64_t count = cursor_uint(&c, 8), page_size = cursor_uint(&c, 8);

	if (count > cursor_left(&c) / ENTRY_SIZE)
		return;

	struct slice paths = part_of(note, c.pos + count * ENTRY_SIZE, note.len);

	while (count--) {
		struct core_mapping mapping;

		mapping.start = cursor_uint(&c, 8);
		mapping.end = cursor_uint(&c, 8);
		mapping.file_off = cursor_uint(&c, 8) * page_size;
		mapping.path = slice_take_until(&paths, '\0');
		if (slice_ends_with(mapping.path, " (deleted)"))
			mapping.path.len -= strlen(" (deleted)");
		VEC_PUSH(&core->mappings, mapping);
	}
}

static void read_notes(struct core_file *core, struct slice notes)
{
	for (struct cursor c = cursor_over(notes.ptr, notes.len); cursor_left(&c);) {
		size_t owner_len = cursor_uint(&c, 4), len = cursor_uint(&c, 4);
		uint32_t type = cursor_uint(&c, 4);
		struct slice owner = cursor_slice(&c, owner_len);

		cursor_take(&c, -c.pos % 4);

		struct slice note = cursor_slice(&c, len);

		cursor_take(&c, -c.pos % 4);
		/* It follows its thread's NT_PRSTATUS. */
		if (type == NT_ARM_TLS && slice_starts_with(owner, "LINUX") && core->threads.len)
			copy_part(note, 0,
				  &core->threads.items[core->threads.len - 1].thread_pointer,
				  sizeof(uint64_t));
		if (!slice_starts_with(owner, "CORE"))
			continue;
		if (type == NT_PRSTATUS)
			read_thread(core, note);
		else if (type == NT_PRPSINFO)
			read_process(core, note);
		else if (type == NT_AUXV)
			read_auxiliary_vector(core, note);
		else if (type == NT_FILE)
			read_mappings(core, note);
	}
}

static void read_segment(struct core_file *core, struct slice bytes, const Elf64_Phdr *header)
{
	struct slice content = part_of(bytes, header->p_offset, header->p_filesz);

	core->missing_bytes += header->p_filesz - content.len;
	if (header->p_type == PT_NOTE)
		read_notes(core, content);
	if (header->p_type == PT_LOAD && header->p_vaddr + header->p_memsz > header->p_vaddr)
		VEC_PUSH(&core->segments, { .start = header->p_vaddr,
					    .end = header->p_vaddr + header->p_memsz,
					    .bytes = part_of(content, 0, header->p_memsz),
					    .is_code = header->p_flags & PF_X });
}

/* From 65,535 segments on, their number is in the first section header. */
static uint64_t segment_count(struct slice bytes, const Elf64_Ehdr *header)
{
	Elf64_Shdr section;

	if (header->e_phnum == PN_XNUM &&
	    copy_part(bytes, header->e_shoff, &section, sizeof(section)))
		return section.sh_info;
	return header->e_phnum;
}

static int compare_segments(const void *a, const void *b)
{
	return COMPARE(((const struct core_segment *)a)->start,
		       ((const struct core_segment *)b)->start);
}

int core_file_parse(struct core_file *core, struct slice bytes, struct error *err)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	*core = (struct core_file){ .name = slice_of("") };
	if (!is_core_file(bytes) || !copy_part(bytes, 0, &header, sizeof(header)))
		return error_set(err, ENOEXEC, "the core file is cut short within its header");
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return error_set(err, ENOEXEC,
				 "it is the core of a 32-bit program, which is not supported");
	core->arch = arch_of_machine(header.e_machine);
	if (!core->arch || header.e_ident[EI_DATA] != ELFDATA2LSB)
		return error_set(err, ENOEXEC,
				 "the core is not from x86-64 or aarch64, but from ELF machine %u",
				 header.e_machine);
	for (uint64_t i = 0, count = segment_count(bytes, &header);
	     i < count &&
	     copy_part(bytes, header.e_phoff + i * sizeof(segment), &segment, sizeof(segment));
	     i++)
		read_segment(core, bytes, &segment);
	VEC_SORT(&core->segments, compare_segments);
	if (!core->threads.len)
		return error_set(
			err, ENODATA, "the core file holds no thread's registers%s",
			core->missing_bytes ? ": it is cut short, and gcore writes them last" : "");
	return 0;
}

void core_file_deinit(struct core_file *core)
{
	VEC_FREE(&core->segments);
	VEC_FREE(&core->mappings);
	VEC_FREE(&core->threads);
}

const struct core_segment *core_segment_at(const struct core_file *core, uint64_t addr)
{
	for (size_t low = 0, high = core->segments.len; low < high;) {
		size_t middle = (low + high) / 2;
		const struct core_segment *segment = &core->segments.items[middle];

		if (addr < segment->start)
			high = middle;
		else if (addr >= segment->end)
			low = middle + 1;
		else
			return segment;
	}
	return NULL;
}

struct slice core_memory_at(const struct core_file *core, uint64_t addr)
{
	const struct core_segment *segment = core_segment_at(core, addr);

	return segment ? part_of(segment->bytes, addr - segment->start, UINT64_MAX) : slice_of("");
}

struct slice core_string_at(const struct core_file *core, uint64_t addr)
{
	struct slice bytes = part_of(core_memory_at(core, addr), 0, PATH_MAX);
	const char *end = memchr(bytes.ptr, '\0', bytes.len);

	return end ? slice_between(bytes.ptr, end) : slice_of("");
}
