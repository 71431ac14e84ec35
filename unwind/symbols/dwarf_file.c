#include "unwind/symbols/dwarf_file.h"

uint64_t dwarf_code_start(const struct binary *b)
{
	uint64_t start = UINT64_MAX;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(b->elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
			start = MIN(start, header.sh_addr);
	return start == UINT64_MAX ? 0 : start;
}

int dwarf_file_open(struct dwarf_file *f, struct dwarf_image *image, struct dwarf_image *alt,
		    struct error *err)
{
	memcpy(f->sections, image->sections, sizeof(f->sections));
	f->dwarf = dwarf_image_open(image, image->sections);
	if (!f->dwarf)
		return error_set(err, EBADMSG, "%s", dwarf_errmsg(-1));
	if (!alt)
		return 0;

	struct slice sections[DWARF_SECTION_COUNT];

	memcpy(sections, alt->sections, sizeof(sections));
	/* libdw refuses a file with nothing but strings, which dwz does make. */
	if (!sections[DEBUG_LINE].len)
		sections[DEBUG_LINE] = sections[DEBUG_STR];

	Dwarf *shared = dwarf_image_open(alt, sections);

	if (!shared)
		return error_set(err, EBADMSG, "%s", dwarf_errmsg(-1));
	dwarf_setalt(f->dwarf, shared);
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
