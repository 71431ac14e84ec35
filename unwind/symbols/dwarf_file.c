#include "unwind/symbols/dwarf_file.h"

#include "unwind/symbols/section.h"

#define MAX_SECTION_NAME_SIZE 20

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
};

enum { NAMES_INDEX = 1, FIRST_DWARF_INDEX = 2 };

/*
 * libdw inflates every section of the file that it is given, with zlib. So it gets this ELF image
 * of headers alone, whose sections are then pointed at the content, which is not copied.
 */
struct shell {
	Elf64_Ehdr header;
	Elf64_Shdr sections[FIRST_DWARF_INDEX + DWARF_SECTION_COUNT];
	char no_name;
	char names[DWARF_SECTION_COUNT][MAX_SECTION_NAME_SIZE];
};

static struct shell *shell_create(void)
{
	struct shell *shell = must_alloc(1, sizeof(*shell));

	shell->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct shell, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_LEN(shell->sections),
		.e_shstrndx = NAMES_INDEX,
	};
	memcpy(shell->names, section_names, sizeof(section_names));
	shell->sections[NAMES_INDEX] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
						     .sh_offset = offsetof(struct shell, no_name),
						     .sh_size = 1 + sizeof(shell->names) };
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		shell->sections[FIRST_DWARF_INDEX + i] =
			(Elf64_Shdr){ .sh_name = 1 + i * MAX_SECTION_NAME_SIZE,
				      .sh_type = SHT_PROGBITS,
				      .sh_size = 1 };
	return shell;
}

Dwarf *dwarf_over_sections(const struct slice *sections)
{
	Elf *elf = elf_memory((char *)shell_create(), sizeof(struct shell));

	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		Elf_Data *data = elf_getdata(elf_getscn(elf, FIRST_DWARF_INDEX + i), NULL);

		if (!data)
			return NULL;
		data->d_buf = (void *)sections[i].ptr;
		data->d_size = sections[i].len;
	}
	return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

int dwarf_load_sections(const struct binary *b, struct slice *sections, struct error *err)
{
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		int rc = debug_section_load(b, section_names[i], &sections[i], err);

		if (rc < 0)
			return rc;
	}
	return 0;
}

static void attach_alt(struct dwarf_file *f, const struct slice *alt_sections)
{
	struct slice sections[DWARF_SECTION_COUNT];

	memcpy(sections, alt_sections, sizeof(sections));
	/* libdw refuses a file with nothing but strings, which dwz does make. */
	if (!sections[DEBUG_LINE].len)
		sections[DEBUG_LINE] = (struct slice){ "", 1 };
	dwarf_setalt(f->dwarf, dwarf_over_sections(sections));
}

static uint64_t find_code_start(const struct binary *b)
{
	uint64_t start = UINT64_MAX;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(b->elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
			start = MIN(start, header.sh_addr);
	return start == UINT64_MAX ? 0 : start;
}

int dwarf_file_open(struct dwarf_file *f, const struct binary *b, const struct slice *alt_sections,
		    struct error *err)
{
	f->code_start = find_code_start(b);
	f->dwarf = dwarf_over_sections(f->sections);
	if (!f->dwarf)
		return error_set(err, EBADMSG, "%s", dwarf_errmsg(-1));
	if (alt_sections)
		attach_alt(f, alt_sections);
	return 0;
}

struct cursor dwarf_take_table(struct cursor *c, size_t *offset_size)
{
	uint64_t len = cursor_uint(c, 4);

	*offset_size = len == UINT32_MAX ? 8 : 4;
	if (*offset_size == 8)
		len = cursor_uint(c, 8);
	return cursor_over(cursor_take(c, len), len);
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, attribute, &found), &value) == 0 ? value : 0;
}
