/* `-f tree`: the call tree from the outermost frames inward, the heaviest callee first. */
#include "summarize/report/tally_report.h"

/* Deeper frames show their depth as a number: indentation would grow with its square. */
#define MAX_INDENTED_DEPTH 100U

/* Node 0 is the root, which is not shown; so 0 also stands for "none". */
struct node {
	string_id label;
	uint32_t parent, first_child, next_sibling;
	uint32_t depth; /* 1 for an outermost frame */
	uint64_t self, total;
};

struct tree {
	const struct tally *tally;
	VEC(struct node) nodes;
	struct map children; /* by parent and label */
};

static uint32_t child_of(struct tree *tree, uint32_t parent, string_id label)
{
	uint64_t *child = map_slot(&tree->children, (uint64_t)parent << 32 | label);

	if (!*child) {
		*child = tree->nodes.len;
		VEC_PUSH(&tree->nodes, { .label = label,
					 .parent = parent,
					 .depth = tree->nodes.items[parent].depth + 1 });
	}
	return *child;
}

static void add_row(struct tree *tree, const struct tally_row *row)
{
	uint32_t at = 0;

	for (size_t i = row->labels.len; i-- > 0;) {
		at = child_of(tree, at, row->labels.items[i]);
		tree->nodes.items[at].total =
			saturating_sum(tree->nodes.items[at].total, row->weight);
	}
	tree->nodes.items[at].self = row->weight;
}

static int compare_nodes(const void *a, const void *b, void *context)
{
	const struct tree *tree = context;
	const struct profile *profile = tree->tally->labeler.profile;
	const struct node *one = &tree->nodes.items[*(const uint32_t *)a];
	const struct node *other = &tree->nodes.items[*(const uint32_t *)b];

	if (one->parent != other->parent)
		return COMPARE(one->parent, other->parent);
	if (one->total != other->total)
		return COMPARE(other->total, one->total);
	return strcmp(profile_text(profile, one->label), profile_text(profile, other->label));
}

static void link_children(struct tree *tree)
{
	size_t count = tree->nodes.len - 1;
	AUTO_FREE uint32_t *order = must_alloc(count + 1, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		order[i] = i + 1;
	qsort_r(order, count, sizeof(*order), compare_nodes, tree);
	while (count-- > 0) {
		struct node *node = &tree->nodes.items[order[count]];
		struct node *parent = &tree->nodes.items[node->parent];

		node->next_sibling = parent->first_child;
		parent->first_child = order[count];
	}
}

/* Depth first, without recursion: a stack may be a million frames deep. */
static uint32_t next_node(const struct node *nodes, uint32_t at)
{
	if (nodes[at].first_child)
		return nodes[at].first_child;
	while (at && !nodes[at].next_sibling)
		at = nodes[at].parent;
	return nodes[at].next_sibling;
}

static void add_line(struct buf *text, const struct tally *tally, const struct node *node)
{
	add_weight_columns(text, tally, node->total);
	add_weight_columns(text, tally, node->self);
	buf_format(text, "%*s", (int)(2 * MIN(node->depth, MAX_INDENTED_DEPTH) - 1), "");
	if (node->depth > MAX_INDENTED_DEPTH)
		buf_format(text, "%u: ", node->depth);
	buf_add_printable(text, profile_string(tally->labeler.profile, node->label));
	buf_add_char(text, '\n');
}

static void write_tree(struct tally *tally, struct output *out)
{
	struct tree tree = { .tally = tally };

	VEC_PUSH(&tree.nodes, { 0 });
	VEC_FOR_EACH (row, &tally->rows)
		add_row(&tree, row);
	map_deinit(&tree.children);
	link_children(&tree);
	add_weight_headings(&out->buf, tally, "total");
	add_weight_headings(&out->buf, tally, "self");
	add_frame_heading(&out->buf, tally);
	for (uint32_t at = 0; (at = next_node(tree.nodes.items, at));) {
		add_line(&out->buf, tally, &tree.nodes.items[at]);
		output_drain(out);
	}
	VEC_FREE(&tree.nodes);
}

static struct report *create(struct profile *profile, const struct report_options *options,
			     struct output *out)
{
	return tally_report_create(profile, options, out, write_tree);
}

const struct report_format tree_format = {
	.name = "tree",
	.default_style = FRAMES_FUNCTION,
	.create = create,
};
