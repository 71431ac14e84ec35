#include "unwind/symbols/split_unit.h"

#include <dwarf.h>

#include "base/buf.h"

/* How many units of one package can be opened. Each takes a kilobyte of addresses. */
#define MAX_PACKAGE_UNITS 65536

struct candidates {
	VEC(char *) paths;
};

/* The numbers of sections in a package's index. Strings are shared by all its units. */
static const uint32_t column_numbers[DWARF_SECTION_COUNT] = {
	[DEBUG_INFO] = 1,
	[DEBUG_ABBREV] = 3,
	[DEBUG_STR_OFFSETS] = 6,
	[DEBUG_RNGLISTS] = 8,
};

static bool unit_is(Dwarf_Die *root, uint8_t wanted_type, uint64_t *id)
{
	uint8_t type;

	return dwarf_cu_info(root->cu, NULL, &type, NULL, NULL, id, NULL, NULL) == 0 &&
	       type == wanted_type;
}

bool unit_is_skeleton(Dwarf_Die *root)
{
	return unit_is(root, DW_UT_skeleton, NULL);
}

static struct slice slice_from(struct slice whole, uint64_t offset, uint64_t len)
{
	offset = MIN(offset, whole.len);
	return (struct slice){ whole.ptr + offset, MIN(len, whole.len - offset) };
}

static uint64_t number_at(struct slice table, uint64_t index, size_t size)
{
	struct cursor c = cursor_over(table.ptr, table.len);

	cursor_take(&c, index * size);
	return cursor_uint(&c, size);
}

/* The row of the unit, from 1; 0 if it has none. */
static uint64_t find_row(struct slice ids, struct slice rows, uint64_t id)
{
	for (size_t slot = 0; slot < ids.len / 8; slot++)
		if (number_at(ids, slot, 8) == id)
			return number_at(rows, slot, 4);
	return 0;
}

bool package_select_unit(struct slice index, uint64_t id, struct slice *sections)
{
	struct cursor c = cursor_over(index.ptr, index.len);
	uint64_t version = cursor_uint(&c, 4), columns = cursor_uint(&c, 4);
	uint64_t units = cursor_uint(&c, 4), slots = cursor_uint(&c, 4);
	struct slice ids = cursor_slice(&c, slots * 8), rows = cursor_slice(&c, slots * 4);
	struct slice numbers = cursor_slice(&c, columns * 4);
	struct slice offsets = cursor_slice(&c, units * columns * 4);
	struct slice sizes = cursor_slice(&c, units * columns * 4);
	uint64_t row = find_row(ids, rows, id);

	if (c.failed || (version != 2 && version != 5) || !row || row > units)
		return false;
	for (size_t column = 0; column < columns; column++) {
		uint64_t cell = (row - 1) * columns + column;

		for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
			if (column_numbers[i] && column_numbers[i] == number_at(numbers, column, 4))
				sections[i] = slice_from(sections[i], number_at(offsets, cell, 4),
							 number_at(sizes, cell, 4));
	}
	return true;
}

static void candidates_deinit(struct candidates *c)
{
	VEC_FOR_EACH (path, &c->paths)
		free(*path);
	VEC_FREE(&c->paths);
}

/* In the user's folders, and beside the program and its debug file. */
static void add_usual_places(struct candidates *c, const struct split_units *s, const char *name)
{
	const char *base = slice_basename(slice_of(name)).ptr;
	const char *neighbours[] = { s->binary->path, s->holder->path };

	for (size_t i = 0; i < s->dirs->count; i++) {
		VEC_PUSH(&c->paths, must_format("%s/%s", s->dirs->paths[i], name));
		VEC_PUSH(&c->paths, must_format("%s/%s", s->dirs->paths[i], base));
	}
	for (size_t i = 0; i < ARRAY_LEN(neighbours); i++) {
		int len = (int)(slice_basename(slice_of(neighbours[i])).ptr - neighbours[i]);

		VEC_PUSH(&c->paths, must_format("%.*s%s", len, neighbours[i], base));
	}
}

/* Candidate `index` / 2, in the process's root or on the host. The mapping stays for good. */
static bool load_candidate(const struct split_units *s, const struct candidates *c, size_t index,
			   size_t unit_count, struct dwarf_image *image)
{
	const char *path = c->paths.items[index / 2];
	bool is_in_root = index % 2 == 0;
	int fd = is_in_root && s->binary->root_fd < 0 ? -1 : s->open_file(path, is_in_root);
	struct error ignored;
	struct binary *b;

	if (fd < 0 || binary_open_fd(fd, path, -1, &b, &ignored) < 0)
		return false;

	bool loaded = dwarf_image_load(image, b, ".dwo", unit_count, &ignored) == 0;

	/* A program can have more of these files than a process may keep open. */
	close_indirect(&b->fd);
	return loaded;
}

static bool has_package(const struct split_units *s)
{
	return s->package.sections[DEBUG_CU_INDEX].len > 0;
}

static void find_package(struct split_units *s)
{
	CLEANUP(candidates_deinit) struct candidates c = { 0 };
	AUTO_FREE char *name = must_format("%s.dwp", s->binary->path);
	struct dwarf_image image;

	add_usual_places(&c, s, name);
	VEC_PUSH(&c.paths, must_format("/usr/lib/debug%s", name));
	for (size_t i = 0; !has_package(s) && i < 2 * c.paths.len; i++)
		if (load_candidate(s, &c, i, MAX_PACKAGE_UNITS, &image))
			s->package = image;
}

static const char *own_text(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;

	return dwarf_formstring(dwarf_attr(die, attribute, &found));
}

/* Addresses, and before DWARF 5 ranges too, stay in the program, where the linker sees them. */
static struct split_unit *open_unit(const struct dwarf_file *main_file, Dwarf_Die *skeleton,
				    uint64_t id, struct dwarf_image *image,
				    const struct slice *sections)
{
	struct split_unit unit = { .file = { .code_start = main_file->code_start,
					     .is_split = true } };
	struct dwarf_file *f = &unit.file;
	uint64_t found_id;

	memcpy(f->sections, sections, sizeof(f->sections));
	f->sections[DEBUG_ADDR] = slice_from(main_file->sections[DEBUG_ADDR],
					     die_number(skeleton, DW_AT_addr_base) +
						     die_number(skeleton, DW_AT_GNU_addr_base),
					     UINT64_MAX);
	f->sections[DEBUG_RANGES] =
		slice_from(main_file->sections[DEBUG_RANGES],
			   die_number(skeleton, DW_AT_GNU_ranges_base), UINT64_MAX);
	dwarf_lowpc(skeleton, &f->split_base);
	f->dwarf = dwarf_image_open(image, sections);
	for (Dwarf_CU *cu = NULL;
	     f->dwarf && dwarf_get_units(f->dwarf, cu, &cu, NULL, NULL, &unit.root, NULL) == 0;)
		if (unit_is(&unit.root, DW_UT_split_compile, &found_id) && found_id == id)
			return memcpy(must_alloc(1, sizeof(unit)), &unit, sizeof(unit));
	return NULL;
}

static struct split_unit *open_from_package(struct split_units *s,
					    const struct dwarf_file *main_file, Dwarf_Die *skeleton,
					    uint64_t id)
{
	struct slice parts[DWARF_SECTION_COUNT];

	if (!s->has_tried_package)
		find_package(s);
	s->has_tried_package = true;
	memcpy(parts, s->package.sections, sizeof(parts));
	return has_package(s) && package_select_unit(parts[DEBUG_CU_INDEX], id, parts)
		       ? open_unit(main_file, skeleton, id, &s->package, parts)
		       : NULL;
}

static struct split_unit *open_from_object(struct split_units *s,
					   const struct dwarf_file *main_file, Dwarf_Die *skeleton,
					   uint64_t id)
{
	CLEANUP(candidates_deinit) struct candidates c = { 0 };
	const char *directory = own_text(skeleton, DW_AT_comp_dir);
	const char *name = own_text(skeleton, DW_AT_dwo_name);
	struct split_unit *unit = NULL;
	struct dwarf_image object;

	if (!name && !(name = own_text(skeleton, DW_AT_GNU_dwo_name)))
		return NULL;
	VEC_PUSH(&c.paths, name[0] == '/' || !directory ? must_strdup(name)
							: must_format("%s/%s", directory, name));
	add_usual_places(&c, s, name);
	for (size_t i = 0; !unit && i < 2 * c.paths.len; i++)
		if (load_candidate(s, &c, i, 1, &object))
			unit = open_unit(main_file, skeleton, id, &object, object.sections);
	return unit;
}

struct split_unit *split_units_find(struct split_units *s, const struct dwarf_file *main_file,
				    Dwarf_Die *skeleton)
{
	uint64_t id;

	if (!unit_is(skeleton, DW_UT_skeleton, &id))
		return NULL;
	if (!map_find(&s->by_id, id)) {
		struct split_unit *unit = open_from_package(s, main_file, skeleton, id);

		*map_slot(&s->by_id, id) =
			(uintptr_t)(unit ? unit : open_from_object(s, main_file, skeleton, id));
	}
	return (struct split_unit *)(uintptr_t)*map_find(&s->by_id, id);
}
