/*
 * An image is room for headers, then the mapped file, then the sections that are not in the file
 * as libdw needs them. So a section that is stored plainly is never copied.
 */
#include "unwind/symbols/dwarf_image.h"

#include <sys/mman.h>

#include "base/inflate.h"
#include "unwind/symbols/lazy_pages.h"
#include "unwind/symbols/lazy_section.h"
#include "unwind/symbols/section.h"

#define MAX_SECTION_NAME_SIZE 20
#define HUGE_PAGE_SIZE (2 * MIB)

static const char section_names[DWARF_SECTION_COUNT][MAX_SECTION_NAME_SIZE] = {
	[DEBUG_INFO] = ".debug_info",
	[DEBUG_ABBREV] = ".debug_abbrev",
	[DEBUG_ARANGES] = ".debug_aranges",
	[DEBUG_LINE] = ".debug_line",
	[DEBUG_LINE_STR] = ".debug_line_str",
	[DEBUG_STR] = ".debug_str",
	[DEBUG_STR_OFFSETS] = ".debug_str_offsets",
	[DEBUG_ADDR] = ".debug_addr",
	[DEBUG_RANGES] = ".debug_ranges",
	[DEBUG_RNGLISTS] = ".debug_rnglists",
	[DEBUG_CU_INDEX] = ".debug_cu_index",
};

enum { NAMES_INDEX = 1, FIRST_DWARF_INDEX = 2, SHOWN_SECTION_COUNT = DEBUG_CU_INDEX };

struct elf_headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[FIRST_DWARF_INDEX + SHOWN_SECTION_COUNT];
	char no_name;
	char names[SHOWN_SECTION_COUNT][MAX_SECTION_NAME_SIZE];
};

int dwarf_image_reserve(struct dwarf_image *image, size_t size, size_t open_count,
			struct error *err)
{
	size_t room = roundup(open_count * sizeof(struct elf_headers), LAZY_PAGE_SIZE);
	char *start = mmap(NULL, room + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED || mprotect(start, room, PROT_READ | PROT_WRITE) < 0)
		return error_system(err, errno, "cannot make room for it");
	*image = (struct dwarf_image){ .content = start + room,
				       .end = start + room + size,
				       .free_headers = start,
				       .used_headers = start + room };
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		image->sections[i] = slice_of("");
	return 0;
}

static size_t inflated_size(const struct stored_section *stored)
{
	return stored->is_packed ? stored->size : stored->bytes.len;
}

uint64_t dwarf_inflated_size(const struct binary *b)
{
	struct stored_section stored;
	struct error ignored;
	uint64_t size = 0;

	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		if (debug_section_find(b, section_names[i], &stored, &ignored) == 0)
			size += inflated_size(&stored);
	return size;
}

/* Page faults are a large part of the cost of inflating, so a large section gets huge pages. */
static size_t alignment_for(size_t size)
{
	return size < HUGE_PAGE_SIZE ? LAZY_PAGE_SIZE : HUGE_PAGE_SIZE;
}

static bool is_in_file(const struct binary *b, struct slice bytes)
{
	return S_ISREG(b->status.st_mode) && (uintptr_t)bytes.ptr - (uintptr_t)b->bytes < b->size;
}

/* `is_mapped` tells whether the stored bytes are in a mapped file. */
static int fill_section(char *out, const char *name, const struct stored_section *stored,
			bool is_mapped, struct error *err)
{
	size_t size = inflated_size(stored);
	bool is_zlib = stored->method == ELFCOMPRESS_ZLIB;

	if (is_zlib && is_mapped && lazy_section_map(name, stored->bytes, out, size))
		return 0;
	if (mprotect(out, size, PROT_READ | PROT_WRITE) < 0)
		return error_system(err, errno, "cannot inflate %s", name);
	if (size >= HUGE_PAGE_SIZE)
		madvise(out, size, MADV_HUGEPAGE);
	if (!stored->is_packed)
		memcpy(out, stored->bytes.ptr, size);
	else if (!(is_zlib ? inflate_zlib_exactly : inflate_zstd_exactly)(stored->bytes, out, size))
		return error_set(err, EBADMSG, "%s is damaged", name);
	if (is_mapped)
		release_file_pages(stored->bytes);
	return 0;
}

static int fill_image(struct dwarf_image *image, const struct binary *b,
		      struct stored_section *stored, struct error *err)
{
	char *next = image->content + b->size;

	if (S_ISREG(b->status.st_mode) &&
	    mremap((void *)b->bytes, b->size, b->size, MREMAP_MAYMOVE | MREMAP_FIXED,
		   image->content) == MAP_FAILED)
		return error_system(err, errno, "cannot map it");
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		struct slice *bytes = &stored[i].bytes;
		size_t size = inflated_size(&stored[i]);
		bool is_mapped = is_in_file(b, *bytes);

		if (is_mapped)
			bytes->ptr = image->content + (bytes->ptr - (const char *)b->bytes);
		if (!size || (is_mapped && !stored[i].is_packed)) {
			image->sections[i] = (struct slice){ .ptr = bytes->ptr, .len = size };
			continue;
		}
		next += -(uintptr_t)next % alignment_for(size);

		int rc = fill_section(next, section_names[i], &stored[i], is_mapped, err);

		if (rc < 0)
			return rc;
		image->sections[i] = (struct slice){ .ptr = next, .len = size };
		next += roundup(size, LAZY_PAGE_SIZE);
	}
	return 0;
}

int dwarf_image_load(struct dwarf_image *image, const struct binary *b, const char *suffix,
		     size_t open_count, struct error *err)
{
	struct stored_section stored[DWARF_SECTION_COUNT];
	size_t size = roundup(b->size, LAZY_PAGE_SIZE);

	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		AUTO_FREE char *name =
			must_format("%s%s", section_names[i], i == DEBUG_CU_INDEX ? "" : suffix);
		int rc = debug_section_find(b, name, &stored[i], err);
		size_t own = inflated_size(&stored[i]);

		if (rc < 0)
			return rc;
		if (own && (stored[i].is_packed || !is_in_file(b, stored[i].bytes)))
			size += alignment_for(own) + roundup(own, LAZY_PAGE_SIZE);
	}

	int rc = dwarf_image_reserve(image, size, open_count, err);

	return rc < 0 ? rc : fill_image(image, b, stored, err);
}

Dwarf *dwarf_image_open(struct dwarf_image *image, const struct slice *sections)
{
	if ((size_t)(image->used_headers - image->free_headers) < sizeof(struct elf_headers))
		return NULL;

	char *start = image->used_headers -= sizeof(struct elf_headers);
	struct elf_headers *headers = (void *)start;

	headers->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct elf_headers, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_LEN(headers->sections),
		.e_shstrndx = NAMES_INDEX,
	};
	memcpy(headers->names, section_names, sizeof(headers->names));
	headers->sections[NAMES_INDEX] =
		(Elf64_Shdr){ .sh_type = SHT_STRTAB,
			      .sh_offset = offsetof(struct elf_headers, no_name),
			      .sh_size = 1 + sizeof(headers->names) };
	for (size_t i = 0; i < SHOWN_SECTION_COUNT; i++)
		headers->sections[FIRST_DWARF_INDEX + i] =
			(Elf64_Shdr){ .sh_name = 1 + i * MAX_SECTION_NAME_SIZE,
				      .sh_type = SHT_PROGBITS,
				      .sh_offset = sections[i].len ? sections[i].ptr - start : 0,
				      .sh_size = sections[i].len };
	return dwarf_begin_elf(elf_memory(start, image->end - start), DWARF_C_READ, NULL);
}
