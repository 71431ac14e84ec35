/*
 * The parts of DWARF that are not left to libdw. The input stands for each of their sections,
 * beside units that are sound.
 */
#include <dwarf.h>
#include <sys/mman.h>

#include "tests/fuzz/fuzz.h"
#include "unwind/symbols/line_table.h"
#include "unwind/symbols/ranges.h"
#include "unwind/symbols/split_unit.h"
#include "unwind/symbols/units.h"

/* clang-format off */
static const uint8_t abbreviations[] = {
	1, DW_TAG_compile_unit, 0, DW_AT_stmt_list, DW_FORM_sec_offset,
		DW_AT_ranges, DW_FORM_sec_offset, 0, 0,
	2, DW_TAG_compile_unit, 0, DW_AT_ranges, DW_FORM_rnglistx, 0, 0,
	0,
};
static const uint8_t units[] = {
	16, 0, 0, 0,  4, 0,  0, 0, 0, 0,  8,                 1,  0, 0, 0, 0,  0, 0, 0, 0,
	10, 0, 0, 0,  5, 0,  DW_UT_compile, 8,  0, 0, 0, 0,  2,  0,
};
/* clang-format on */
static const uint64_t unit_offsets[] = { 0, 20 };
static const uint64_t elf_addrs[] = { 0, 2, 0x1040, 0x1130, 0x1131, UINT64_MAX };
static const struct batch batch = { elf_addrs, ARRAY_LEN(elf_addrs) };

static void read_lines(const struct dwarf_file *f, Dwarf_Die *root)
{
	struct position found[ARRAY_LEN(elf_addrs)] = { 0 };
	CLEANUP(buf_deinit) struct buf paths = { 0 };
	struct line_table table;

	line_table_init(&table, f, root);
	line_table_find(&table, batch, found);
	for (size_t i = 0; i < batch.len; i++)
		line_table_path(&table, found[i].file, &paths);
	line_table_deinit(&table);
}

static void read_ranges(const struct dwarf_file *f, Dwarf_Die *root, size_t size)
{
	uint64_t start, end;
	size_t count = 0;

	for (struct ranges r = ranges_of(f, root); ranges_next(&r, &start, &end);)
		FUZZ_CHECK(++count <= size);
}

static void read_unit_index(const struct dwarf_file *f)
{
	struct unit_index index = { 0 };
	uint64_t found[ARRAY_LEN(elf_addrs)];

	unit_index_find(&index, f, batch, found);
	VEC_FREE(&index.ranges);
	map_deinit(&index.listed);
}

static void read_package_index(struct slice bytes)
{
	struct slice sections[DWARF_SECTION_COUNT];

	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		sections[i] = bytes;
	package_select_unit(bytes, 0, sections);
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		FUZZ_CHECK(sections[i].ptr >= bytes.ptr &&
			   slice_end(sections[i]) <= slice_end(bytes));
}

static void open_sound_units(struct dwarf_file *f)
{
	struct dwarf_image image;
	struct error err;

	FUZZ_CHECK(dwarf_image_reserve(&image, KIB, 1, &err) == 0);
	FUZZ_CHECK(mprotect(image.content, KIB, PROT_READ | PROT_WRITE) == 0);

	char *abbrev = mempcpy(image.content, units, sizeof(units));
	char *end = mempcpy(abbrev, abbreviations, sizeof(abbreviations));

	image.sections[DEBUG_INFO] = slice_between(image.content, abbrev);
	image.sections[DEBUG_ABBREV] = slice_between(abbrev, end);
	FUZZ_CHECK(dwarf_file_open(f, &image, NULL, &err) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct dwarf_file f = { .is_split = true };
	Dwarf_Die root;

	if (!f.dwarf)
		open_sound_units(&f);
	for (size_t i = DEBUG_ARANGES; i < DWARF_SECTION_COUNT; i++)
		f.sections[i] = fuzz_bytes(data, size);
	for (size_t i = 0; i < ARRAY_LEN(unit_offsets); i++) {
		FUZZ_CHECK(unit_root(&f, unit_offsets[i], &root));
		read_lines(&f, &root);
		read_ranges(&f, &root, size);
	}
	read_unit_index(&f);
	read_package_index(fuzz_bytes(data, size));
	return 0;
}
