/* A hash table from 64-bit keys to 64-bit values. A zeroed one is empty. */
#pragma once

#include "base/compiler.h"

struct map_slot {
	uint64_t key, value;
	bool used;
};

struct map {
	struct map_slot *slots; /* may be iterated, up to slot_count */
	size_t slot_count, len;
};

void map_deinit(struct map *m);
/* The key's value, or NULL. Value pointers last until the next map_slot() or map_remove(). */
uint64_t *map_find(const struct map *m, uint64_t key);
/* The key's value, which is added as 0 if it is absent. */
uint64_t *map_slot(struct map *m, uint64_t key);
/* Makes room for `count` keys in all, so that the table need not grow step by step. */
void map_reserve(struct map *m, size_t count);
void map_remove(struct map *m, uint64_t key);
