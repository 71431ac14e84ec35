/* The header of a line table: its parameters, directories and files. */
#include "unwind/symbols/line_table.h"

#include <dwarf.h>

#include "unwind/symbols/section.h"

struct field {
	uint64_t number;
	const char *text;
};

static const char *take_string(struct cursor *c)
{
	const char *text = section_string((struct slice){ (const char *)c->data, c->len }, c->pos);

	return (const char *)cursor_take(c, text ? strlen(text) + 1 : SIZE_MAX);
}

static struct field take_field(const struct line_table *t, struct cursor *c, uint64_t form)
{
	const struct slice *sections = t->file->sections;
	struct field field = { 0 };

	switch (form) {
	case DW_FORM_string:
		field.text = take_string(c);
		break;
	case DW_FORM_line_strp:
		field.text =
			section_string(sections[DEBUG_LINE_STR], cursor_uint(c, t->offset_size));
		break;
	case DW_FORM_strp:
		field.text = section_string(sections[DEBUG_STR], cursor_uint(c, t->offset_size));
		break;
	case DW_FORM_udata:
		field.number = cursor_varint(c);
		break;
	case DW_FORM_data1:
		field.number = cursor_uint(c, 1);
		break;
	case DW_FORM_data2:
		field.number = cursor_uint(c, 2);
		break;
	case DW_FORM_data4:
		field.number = cursor_uint(c, 4);
		break;
	case DW_FORM_data8:
		field.number = cursor_uint(c, 8);
		break;
	case DW_FORM_data16:
		cursor_take(c, 16);
		break;
	case DW_FORM_block:
		cursor_take(c, cursor_varint(c));
		break;
	default:
		c->failed = true;
	}
	return field;
}

/* In DWARF 5 a list begins with the kinds and forms of its entries' fields. */
static void read_described_paths(struct line_table *t, struct cursor *c, struct line_paths *paths)
{
	size_t field_count = cursor_uint(c, 1);
	struct cursor first_format = *c;

	for (size_t i = 0; i < 2 * field_count; i++)
		cursor_varint(c);
	for (uint64_t left = cursor_varint(c); left > 0 && field_count && !c->failed; left--) {
		struct cursor format = first_format;
		struct line_path path = { 0 };

		for (size_t i = 0; i < field_count; i++) {
			uint64_t kind = cursor_varint(&format);
			struct field field = take_field(t, c, cursor_varint(&format));

			if (kind == DW_LNCT_path)
				path.name = field.text;
			else if (kind == DW_LNCT_directory_index)
				path.directory = field.number;
		}
		VEC_PUSH(&paths->list, path);
	}
}

/* Before DWARF 5, directory 0 and file 0 are not stored. */
static void read_fixed_paths(struct line_table *t, struct cursor *c)
{
	const char *name;

	VEC_PUSH(&t->directories.list, (struct line_path){ .name = t->build_directory });
	while ((name = take_string(c)) && name[0])
		VEC_PUSH(&t->directories.list, (struct line_path){ .name = name });
	VEC_PUSH(&t->files.list, (struct line_path){ NULL });
	while ((name = take_string(c)) && name[0]) {
		VEC_PUSH(&t->files.list,
			 (struct line_path){ .name = name, .directory = cursor_varint(c) });
		cursor_varint(c); /* time */
		cursor_varint(c); /* size */
	}
}

static bool read_header(struct line_table *t, struct cursor table)
{
	uint64_t version = cursor_uint(&table, 2);

	if (version >= 5)
		cursor_take(&table, 2); /* sizes of addresses and segments */

	uint64_t header_len = cursor_uint(&table, t->offset_size);
	struct cursor c = cursor_over(cursor_take(&table, header_len), header_len);

	t->instruction_size = cursor_uint(&c, 1);
	cursor_take(&c, version >= 4 ? 2 : 1); /* operations per instruction, is_stmt */
	t->line_base = (int8_t)cursor_uint(&c, 1);
	t->line_range = cursor_uint(&c, 1);
	t->opcode_base = cursor_uint(&c, 1);
	if (version < 2 || version > 5 || !t->line_range || !t->opcode_base)
		return false;
	t->operand_counts = cursor_take(&c, t->opcode_base - 1);
	if (version >= 5) {
		read_described_paths(t, &c, &t->directories);
		read_described_paths(t, &c, &t->files);
	} else {
		read_fixed_paths(t, &c);
	}
	t->program = table;
	return !c.failed;
}

void line_table_init(struct line_table *t, const struct dwarf_file *f, Dwarf_Die *unit_root)
{
	struct cursor c = cursor_over(f->sections[DEBUG_LINE].ptr, f->sections[DEBUG_LINE].len);
	Dwarf_Attribute attribute;

	*t = (struct line_table){ .file = f };
	if (!dwarf_hasattr(unit_root, DW_AT_stmt_list))
		return;
	t->build_directory = dwarf_formstring(dwarf_attr(unit_root, DW_AT_comp_dir, &attribute));
	cursor_take(&c, die_number(unit_root, DW_AT_stmt_list));
	if (!read_header(t, dwarf_take_table(&c, &t->offset_size)))
		line_table_deinit(t);
}

void line_table_deinit(struct line_table *t)
{
	VEC_FREE(&t->directories.list);
	VEC_FREE(&t->files.list);
	t->program = cursor_over(NULL, 0);
}

static void add_directory(struct buf *path, const char *directory)
{
	if (!directory || !directory[0])
		return;
	buf_add_text(path, directory);
	if (!slice_ends_with(slice_of(directory), "/"))
		buf_add_char(path, '/');
}

bool line_table_path(const struct line_table *t, uint64_t file, struct buf *path)
{
	if (file >= t->files.list.len || !t->files.list.items[file].name)
		return false;

	const struct line_path *entry = &t->files.list.items[file];

	if (entry->name[0] != '/' && entry->directory < t->directories.list.len) {
		const char *directory = t->directories.list.items[entry->directory].name;

		/* Directory 0 is the build directory itself, which need not be absolute. */
		if (entry->directory != 0 && directory && directory[0] != '/')
			add_directory(path, t->build_directory);
		add_directory(path, directory);
	}
	buf_add_text(path, entry->name);
	return true;
}
