/* What the tables of the report of spans share. */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "samples/event.h"

/* A table: rows in order of arrival, found by a key. A zeroed one is empty. */
#define ROWS(type)                                                                                 \
	struct {                                                                                   \
		VEC(type) all;                                                                     \
		struct map index_plus_one;                                                         \
	}

/* The key's row, zeroed if it is new. Not to be used once the rows are sorted. */
#define ROW(rows, key)                                                                             \
	({                                                                                         \
		size_t found_row = row_index(&(rows)->index_plus_one, key);                        \
		VEC_SLOT(&(rows)->all, found_row);                                                 \
	})

#define ROWS_FREE(rows) (VEC_FREE(&(rows)->all), map_deinit(&(rows)->index_plus_one))

static inline size_t row_index(struct map *index_plus_one, uint64_t key)
{
	uint64_t *slot = map_slot(index_plus_one, key);

	if (!*slot)
		*slot = index_plus_one->len;
	return *slot - 1;
}

static inline bool has_category(const struct profile *profile, const struct event *event,
				const char *category)
{
	return slice_is(profile_string(profile, event->category), category);
}

static inline void add_name(struct buf *out, const struct profile *profile, string_id name)
{
	buf_add_printable(out, profile_string(profile, name));
}
