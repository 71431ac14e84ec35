#include "capture/process/memory_image.h"

#include "base/alloc.h"

/* Reading brings every page into the target's memory. */
#define MAX_IMAGE_SIZE (256 * MIB)
#define MAX_SEGMENTS 64
#define MAX_DYNAMIC_ENTRIES 512

#define SECTION_NAMES "\0.dynsym\0.dynstr\0.shstrtab"
enum { NAME_OF_SYMBOLS = 1, NAME_OF_STRINGS = 9, NAME_OF_NAMES = 17 };
enum { SYMBOLS = 1, STRINGS, NAMES, SECTION_COUNT };

/* The section table is not mapped, so the image gets this one. */
struct trailer {
	Elf64_Shdr sections[SECTION_COUNT];
	char names[sizeof(SECTION_NAMES)];
};

struct loaded_file {
	struct space *space;
	uint64_t bias;
	Elf64_Ehdr header;
	struct {
		Elf64_Phdr items[MAX_SEGMENTS];
		size_t len;
	} segments;
	Elf64_Dyn dynamic[MAX_DYNAMIC_ENTRIES + 1];
};

const struct region *first_region_of_file(const struct space *space, const struct region *region)
{
	/* `region` may be a copy. */
	const struct region *first = space_region_at(space, region->start);

	if (!first)
		return NULL;
	while (first > space->regions.items && (first->file_off || first->inode != region->inode))
		first--;
	return first->inode == region->inode && !first->file_off ? first : NULL;
}

static bool read_exactly(const struct loaded_file *file, uint64_t addr, void *bytes, size_t len)
{
	return file->space->read(file->space, addr, bytes, len) == len;
}

static bool read_headers(struct loaded_file *file, uint64_t start)
{
	Elf64_Ehdr *header = &file->header;
	bool has_bias = false;

	if (!read_exactly(file, start, header, sizeof(*header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_phnum > MAX_SEGMENTS ||
	    !read_exactly(file, start + header->e_phoff, file->segments.items,
			  header->e_phnum * sizeof(Elf64_Phdr)))
		return false;
	file->segments.len = header->e_phnum;
	VEC_FOR_EACH (segment, &file->segments) {
		if (segment->p_type == PT_LOAD && !has_bias) {
			file->bias = start - (segment->p_vaddr - segment->p_offset);
			has_bias = true;
		} else if (segment->p_type == PT_DYNAMIC && has_bias) {
			file->space->read(
				file->space, file->bias + segment->p_vaddr, file->dynamic,
				MIN(segment->p_filesz, MAX_DYNAMIC_ENTRIES * sizeof(Elf64_Dyn)));
		}
	}
	return has_bias;
}

/* Writable segments no longer hold what the file did, and a walk needs nothing of them. */
static bool is_copied(const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
	       segment->p_offset < MAX_IMAGE_SIZE && segment->p_filesz < MAX_IMAGE_SIZE;
}

/* glibc's loader adds the bias to some of the dynamic entries; musl's to none. 0 if outside. */
static uint64_t file_offset_of(const struct loaded_file *file, const Elf64_Dyn *entry)
{
	uint64_t elf_addr = entry->d_un.d_ptr - (entry->d_un.d_ptr >= file->bias ? file->bias : 0);

	VEC_FOR_EACH (segment, &file->segments) {
		if (is_copied(segment) && elf_addr - segment->p_vaddr < segment->p_filesz)
			return segment->p_offset + (elf_addr - segment->p_vaddr);
	}
	return 0;
}

/* No entry states the size of the symbol table: it ends where the next table begins. */
static uint64_t size_of_table(const struct loaded_file *file, uint64_t file_off)
{
	uint64_t end = 0;

	for (const Elf64_Dyn *entry = file->dynamic; entry->d_tag != DT_NULL; entry++) {
		int64_t tag = entry->d_tag;
		bool is_table = tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH ||
				tag == DT_VERSYM || tag == DT_VERDEF || tag == DT_VERNEED ||
				tag == DT_RELA || tag == DT_JMPREL;
		uint64_t start = is_table ? file_offset_of(file, entry) : 0;

		if (start > file_off && (!end || start < end))
			end = start;
	}
	return end && file_off ? end - file_off : 0;
}

static void describe_sections(const struct loaded_file *file, size_t at, struct trailer *trailer)
{
	Elf64_Shdr *symbols = &trailer->sections[SYMBOLS], *strings = &trailer->sections[STRINGS];

	memcpy(trailer->names, SECTION_NAMES, sizeof(SECTION_NAMES));
	*symbols = (Elf64_Shdr){ NAME_OF_SYMBOLS, SHT_DYNSYM, .sh_link = STRINGS,
				 .sh_entsize = sizeof(Elf64_Sym) };
	*strings = (Elf64_Shdr){ NAME_OF_STRINGS, SHT_STRTAB };
	trailer->sections[NAMES] = (Elf64_Shdr){ NAME_OF_NAMES, SHT_STRTAB,
						 .sh_offset = at + offsetof(struct trailer, names),
						 .sh_size = sizeof(SECTION_NAMES) };
	for (const Elf64_Dyn *entry = file->dynamic; entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_SYMTAB)
			symbols->sh_offset = file_offset_of(file, entry);
		else if (entry->d_tag == DT_STRTAB)
			strings->sh_offset = file_offset_of(file, entry);
		else if (entry->d_tag == DT_STRSZ)
			strings->sh_size = entry->d_un.d_val;
	}
	if (strings->sh_offset)
		symbols->sh_size = size_of_table(file, symbols->sh_offset) / sizeof(Elf64_Sym) *
				   sizeof(Elf64_Sym);
}

static bool copy_segments(const struct loaded_file *file, uint8_t *image)
{
	VEC_FOR_EACH (segment, &file->segments) {
		if (is_copied(segment) &&
		    !read_exactly(file, file->bias + segment->p_vaddr, image + segment->p_offset,
				  segment->p_filesz))
			return false;
	}
	return true;
}

void *memory_image_read(struct space *space, const struct region *region, size_t *size)
{
	const struct region *first = first_region_of_file(space, region);
	struct loaded_file file = { .space = space };
	size_t end = FIRST_PAGE_SIZE;

	if (!first || !read_headers(&file, first->start))
		return NULL;
	VEC_FOR_EACH (segment, &file.segments) {
		if (is_copied(segment))
			end = MAX(end, roundup(segment->p_offset + segment->p_filesz, 8));
	}
	*size = end + sizeof(struct trailer);

	uint8_t *image = must_alloc(*size, 1);

	if (!read_exactly(&file, first->start, image, FIRST_PAGE_SIZE) ||
	    !copy_segments(&file, image)) {
		free(image);
		return NULL;
	}
	file.header.e_shoff = end;
	file.header.e_shentsize = sizeof(Elf64_Shdr);
	file.header.e_shnum = SECTION_COUNT;
	file.header.e_shstrndx = NAMES;
	memcpy(image, &file.header, sizeof(file.header));
	describe_sections(&file, end, (struct trailer *)(image + end));
	return image;
}
