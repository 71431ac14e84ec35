/*
 * Reduces many weighted paths to a few. A path that is too light to have a row of its own loses
 * steps from its end until, together with others, it is heavy enough.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct rollup_node {
	uint32_t parent, step;
	uint64_t weight; /* of the paths that end here */

	/* Set by rollup_choose() */
	uint32_t row;	 /* the node whose row counts it */
	uint32_t common; /* of a row: the longest path that all of its members begin with */
	uint64_t row_weight;
	bool was_in_root; /* its row is that of the empty path */
};

/* A zeroed one is empty. Node 0 is the empty path. */
struct rollup {
	VEC(struct rollup_node) nodes;
	struct map children;
};

void rollup_deinit(struct rollup *rollup);
/* The node of the path that is one step longer. */
uint32_t rollup_step(struct rollup *rollup, uint32_t node, uint32_t step);
void rollup_add(struct rollup *rollup, uint32_t node, uint64_t weight);
/* Chooses as many rows as `max_rows` allows, which is at least 1. */
void rollup_choose(struct rollup *rollup, size_t max_rows);
