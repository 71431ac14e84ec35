/* Adds up what active threads do, by kind of wait, in rows that the caller names. */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "summarize/activity.h"

/* In any one unit, such as nanoseconds of a thread. */
struct load {
	double total;
	double by_kind[ACTIVE_KINDS];
};

struct load_row {
	struct slice name; /* the profile's */
	struct load load;
	double rank;
};

/* A zeroed one is empty. */
struct load_table {
	VEC(struct load_row) rows;
	struct load all;
	struct map index_plus_one; /* by name */
};

#define LOAD_COLUMNS_WIDTH 37

/* `kind` is an active one. */
void load_add(struct load *load, enum activity kind, double amount);

void load_table_deinit(struct load_table *table);
void load_table_add(struct load_table *table, const struct profile *profile, string_id name,
		    enum activity kind, double amount);
/* Most first: of that kind, or in all for ACTIVE_KINDS. Nothing may be added afterwards. */
void load_table_sort(struct load_table *table, enum activity kind);

/* Mean active threads, where `one_thread` is what one that is always active adds, and shares. */
void add_load_columns(struct buf *line, const struct load *load, double one_thread);
void add_load_headings(struct buf *line);

/* The sample's statement, or a name for having none. */
string_id statement_row_name(struct profile *profile, const struct sample *sample);
