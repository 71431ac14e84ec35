/* --match, --exclude, --hide and --lines, decided once for each distinct frame and stack. */
#pragma once

#include "samples/label.h"
#include "summarize/pattern.h"

/* All that is left of a stack whose every frame is hidden, so that it still counts. */
#define HIDDEN_LABEL "[hidden]"

/* A pattern is tried on a frame's `function` label and on its `line` label, whatever is shown. */
struct stack_rules {
	struct patterns match, exclude, hide;
	uint32_t lines; /* innermost frames to keep */
};

struct stack_verdict {
	bool is_decided, is_selected;
	stack_id trimmed;
};

struct stack_filter {
	struct profile *profile;
	const struct stack_rules *rules;
	struct labeler functions, lines;
	VEC(uint8_t) hits_by_frame, hits_by_label;
	VEC(struct stack_verdict) by_stack;
	VEC(frame_id) shown;
};

/* Borrows both. */
void stack_filter_init(struct stack_filter *filter, struct profile *profile,
		       const struct stack_rules *rules);
void stack_filter_deinit(struct stack_filter *filter);
/* Selection looks at the whole stack, before anything is hidden or cut. */
struct stack_verdict stack_filter_judge(struct stack_filter *filter, stack_id stack);
