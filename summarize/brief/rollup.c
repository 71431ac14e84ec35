#include "summarize/brief/rollup.h"

#include "summarize/tally.h"

void rollup_deinit(struct rollup *rollup)
{
	VEC_FREE(&rollup->nodes);
	map_deinit(&rollup->children);
}

uint32_t rollup_step(struct rollup *rollup, uint32_t node, uint32_t step)
{
	uint64_t *child = map_slot(&rollup->children, (uint64_t)node << 32 | step);

	if (!*child) {
		*child = MAX(rollup->nodes.len, 1);
		*VEC_SLOT(&rollup->nodes, *child) =
			(struct rollup_node){ .parent = node, .step = step };
	}
	return *child;
}

void rollup_add(struct rollup *rollup, uint32_t node, uint64_t weight)
{
	struct rollup_node *end = VEC_SLOT(&rollup->nodes, node);

	end->weight = saturating_sum(end->weight, weight);
}

/* Returns the number of rows. Children come after their parents. */
static size_t roll_up(struct rollup *rollup, uint64_t least_weight)
{
	struct rollup_node *nodes = rollup->nodes.items;
	size_t rows = 0;

	for (uint32_t i = 0; i < rollup->nodes.len; i++) {
		nodes[i].row_weight = nodes[i].weight;
		nodes[i].common = i;
	}
	for (uint32_t i = rollup->nodes.len; i-- > 1;) {
		struct rollup_node *node = &nodes[i], *parent = &nodes[node->parent];

		node->row = node->row_weight >= least_weight ? i : 0;
		rows += node->row != 0;
		if (node->row || !node->row_weight)
			continue;
		parent->common = parent->row_weight ? node->parent : node->common;
		parent->row_weight = saturating_sum(parent->row_weight, node->row_weight);
	}
	return rows + (nodes[0].row_weight > 0);
}

void rollup_choose(struct rollup *rollup, size_t max_rows)
{
	uint64_t least_weight = 1;

	if (!rollup->nodes.len)
		return;
	while (roll_up(rollup, least_weight) > max_rows && least_weight < UINT64_MAX)
		least_weight = saturating_sum(least_weight, least_weight / 8 + 1);
	VEC_FOR_EACH (node, &rollup->nodes)
		if (!node->row)
			node->row = rollup->nodes.items[node->parent].row;
}
