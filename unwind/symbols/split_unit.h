/*
 * Split DWARF: a skeleton unit keeps the lines, and its functions are in a .dwo file or a .dwp
 * package. libdw's own search is not used: it ignores containers, blocks on a FIFO, and reads
 * neither packages nor zstd in the versions that servers have.
 */
#pragma once

#include "base/map.h"
#include "unwind/symbols/debug_file.h"
#include "unwind/symbols/dwarf_file.h"

struct split_unit {
	struct dwarf_file file;
	Dwarf_Die root;
};

/* The caller sets the first four fields and zeroes the rest. Like a dwarf_file, never closed. */
struct split_units {
	const struct binary *binary, *holder; /* the program, and the file with its skeletons */
	const struct debug_dirs *dirs;
	/* Returns a descriptor, or -1. The path is in the root of the program's process or on the
	 * host. */
	int (*open_file)(const char *path, bool is_in_root);
	struct map by_id; /* struct split_unit *, NULL for one that is missing */
	struct dwarf_image package;
	bool has_tried_package;
};

/* False for an ordinary unit. */
bool unit_is_skeleton(Dwarf_Die *root);
/* NULL if no file has the unit with the skeleton's id. */
struct split_unit *split_units_find(struct split_units *s, const struct dwarf_file *main_file,
				    Dwarf_Die *skeleton);

/* Narrows a package's sections to one unit's parts. False if `index` does not have the unit. */
bool package_select_unit(struct slice index, uint64_t id, struct slice *sections);
