/*
 * A unit's line table, DWARF 2 to 5. libdw's reader is not used: it stores and sorts all rows,
 * which is slow, and mixes the rows of discarded functions with those of live ones.
 */
#pragma once

#include "base/buf.h"
#include "unwind/symbols/batch.h"
#include "unwind/symbols/dwarf_file.h"

struct position {
	uint64_t file; /* an index into the table's files */
	uint32_t line; /* 0 if unknown */
	uint32_t column;
};

struct line_path {
	const char *name; /* NULL if unknown */
	uint64_t directory;
};

struct line_paths {
	VEC(struct line_path) list;
};

struct line_table {
	const struct dwarf_file *file;
	const char *build_directory; /* or NULL */
	struct line_paths directories, files;
	size_t offset_size;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts;
	struct cursor program;
};

/* A table that is absent or damaged is left empty. */
void line_table_init(struct line_table *t, const struct dwarf_file *f, Dwarf_Die *unit_root);
void line_table_deinit(struct line_table *t);
/* Appends the whole path of a file; false if the table has no such file. */
bool line_table_path(const struct line_table *t, uint64_t file, struct buf *path);
/* Fills found[i], which must be zeroed, for address i, in one run of the line program. */
void line_table_find(const struct line_table *t, struct batch batch, struct position *found);
