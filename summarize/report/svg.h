/* A static flame graph, of one profile or of a comparison. */
#pragma once

#include "base/output.h"
#include "samples/label.h"

/* What a stack, or a frame with all that it called, amounts to. */
struct svg_amounts {
	double width;
	double before, after;	  /* in a comparison: shares, from 0 to 1 */
	double runnable, blocked; /* parts of `width` */
};

struct svg_stack {
	struct labels labels; /* innermost first */
	struct svg_amounts amounts;
};

struct svg_graph {
	const struct profile *profile;
	const char *title;
	bool is_comparison;
	struct svg_stack *stacks; /* will be sorted */
	size_t stack_count;
};

void svg_write(const struct svg_graph *graph, struct output *out);
