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

/* Which paths get a row: all of `least_weight`, and so many of the next weight in the root's. */
struct cut {
	uint64_t least_weight, next_weight;
	size_t next_count;
};

/* Returns the number of rows. Children come after their parents. */
static size_t roll_up(struct rollup *rollup, struct cut cut)
{
	struct rollup_node *nodes = rollup->nodes.items;
	size_t rows = 0;

	for (uint32_t i = 0; i < rollup->nodes.len; i++) {
		nodes[i].row_weight = nodes[i].weight;
		nodes[i].common = i;
	}
	for (uint32_t i = rollup->nodes.len; i-- > 1;) {
		struct rollup_node *node = &nodes[i], *parent = &nodes[node->parent];

		node->row = node->row_weight >= cut.least_weight ? i : 0;
		if (!node->row && node->was_in_root && node->row_weight >= cut.next_weight &&
		    cut.next_count) {
			node->row = i;
			cut.next_count--;
		}
		rows += node->row != 0;
		if (node->row || !node->row_weight)
			continue;
		parent->common = parent->row_weight ? node->parent : node->common;
		parent->row_weight = saturating_sum(parent->row_weight, node->row_weight);
	}
	return rows + (nodes[0].row_weight > 0);
}

static void spread_rows(struct rollup *rollup)
{
	VEC_FOR_EACH (node, &rollup->nodes) {
		if (!node->row)
			node->row = rollup->nodes.items[node->parent].row;
		node->was_in_root = !node->row;
	}
}

void rollup_choose(struct rollup *rollup, size_t max_rows)
{
	struct cut cut = { .least_weight = 1 };
	size_t rows;

	if (!rollup->nodes.len)
		return;
	while ((rows = roll_up(rollup, cut)) > max_rows && cut.least_weight < UINT64_MAX) {
		cut.next_weight = cut.least_weight;
		cut.least_weight = saturating_sum(cut.least_weight, cut.least_weight / 8 + 1);
	}
	spread_rows(rollup);
	/* Many paths of one weight lose their rows together. If they share nothing, some must stay.
	 */
	if (!cut.next_weight || 2 * rows > max_rows || rollup->nodes.items[0].common)
		return;
	cut.next_count = max_rows - rows;
	while (roll_up(rollup, cut) > max_rows)
		cut.next_count--;
	spread_rows(rollup);
}
