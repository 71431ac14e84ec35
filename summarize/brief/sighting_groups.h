/* Divides the sightings of a census among the lines of `-f brief`. */
#pragma once

#include "summarize/brief/census.h"

/* Sightings that are counted together. */
struct group {
	VEC(const struct sighting *) members; /* oldest first */
	uint64_t weight;
	uint64_t key;
};

struct groups {
	VEC(struct group) list; /* heaviest first */
};

/* For qsort(), on sightings: the oldest first. */
int sighting_compare_ages(const void *a, const void *b);
/* Its activity in the high half, and the row that rollup_choose() gave its path in the low one. */
uint64_t sighting_row(const struct census *census, const struct sighting *sighting);

/* A group's key is its sighting_row(), or its query. Both keep the order of the members. */
struct groups groups_by_row(const struct census *census, const struct group *whole);
struct groups groups_by_query(const struct group *whole);
void groups_deinit(struct groups *groups);
