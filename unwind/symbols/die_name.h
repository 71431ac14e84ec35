/* The name of a function's DIE, in a form that frame_set_function() takes. */
#pragma once

#include "base/map.h"
#include "unwind/symbols/dwarf_file.h"
#include "unwind/symbols/dwarf_record.h"

/* A DIE has no link to its parent, so the children of scopes are remembered. Zeroed is empty. */
struct die_namer {
	struct map list_of_parent; /* 1 + an index into `lists` */
	VEC(struct child_list) lists;
};

/* Appends the name, or nothing if there is none. */
enum name_quality die_name(struct die_namer *namer, Dwarf_Die *function, struct buf *name);
