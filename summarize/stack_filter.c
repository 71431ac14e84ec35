#include "summarize/stack_filter.h"

enum hit { HIT_TRIED = 1, HIT_MATCH = 2, HIT_EXCLUDE = 4, HIT_HIDE = 8 };

void stack_filter_init(struct stack_filter *filter, struct profile *profile,
		       const struct stack_rules *rules)
{
	*filter = (struct stack_filter){ .profile = profile,
					 .rules = rules,
					 .functions = { .profile = profile,
							.style = FRAMES_FUNCTION },
					 .lines = { .profile = profile, .style = FRAMES_LINE } };
}

void stack_filter_deinit(struct stack_filter *filter)
{
	labeler_deinit(&filter->functions);
	labeler_deinit(&filter->lines);
	VEC_FREE(&filter->hits_by_frame);
	VEC_FREE(&filter->hits_by_label);
	VEC_FREE(&filter->by_stack);
	VEC_FREE(&filter->shown);
}

static unsigned label_hits(struct stack_filter *filter, string_id label)
{
	const struct stack_rules *rules = filter->rules;
	struct slice text = profile_string(filter->profile, label);
	uint8_t *hits = VEC_SLOT(&filter->hits_by_label, label);

	if (!*hits)
		*hits = HIT_TRIED | (patterns_match(&rules->match, text) ? HIT_MATCH : 0) |
			(patterns_match(&rules->exclude, text) ? HIT_EXCLUDE : 0) |
			(patterns_match(&rules->hide, text) ? HIT_HIDE : 0);
	return *hits;
}

static unsigned frame_hits(struct stack_filter *filter, frame_id frame)
{
	uint8_t *hits = VEC_SLOT(&filter->hits_by_frame, frame);

	if (!*hits)
		*hits = label_hits(filter, frame_label(&filter->functions, frame)) |
			label_hits(filter, frame_label(&filter->lines, frame));
	return *hits;
}

static frame_id hidden_frame(struct profile *profile)
{
	struct frame frame = { .name = profile_add_text(profile, HIDDEN_LABEL),
			       .flags = FRAME_SYNTHETIC };

	return profile_add_frame(profile, &frame);
}

/* Takes the hidden frames out of `stack`, and returns whether it is selected. */
static bool apply_patterns(struct stack_filter *filter, struct stack *stack)
{
	string_id mark = stack_end_label(&filter->lines, stack);
	unsigned all_hits = mark ? label_hits(filter, mark) : 0;

	filter->shown.len = 0;
	for (uint32_t i = 0; i < stack->depth; i++) {
		unsigned hits = frame_hits(filter, stack->frames[i]);

		all_hits |= hits;
		if (!(hits & HIT_HIDE))
			VEC_PUSH(&filter->shown, stack->frames[i]);
	}
	if (stack->depth && !filter->shown.len)
		VEC_PUSH(&filter->shown, hidden_frame(filter->profile));
	stack->frames = filter->shown.items;
	stack->depth = filter->shown.len;
	return !(all_hits & HIT_EXCLUDE) &&
	       ((all_hits & HIT_MATCH) || !patterns_given(&filter->rules->match));
}

static struct stack_verdict decide(struct stack_filter *filter, stack_id id)
{
	const struct stack_rules *rules = filter->rules;
	struct stack whole = profile_stack(filter->profile, id), stack = whole;
	struct stack_verdict verdict = { .is_decided = true, .is_selected = true, .trimmed = id };

	if (patterns_given(&rules->match) || patterns_given(&rules->exclude) ||
	    patterns_given(&rules->hide))
		verdict.is_selected = apply_patterns(filter, &stack);
	/* What was asked for is all there, so how the walk ended no longer matters. */
	if (rules->lines && stack.depth >= rules->lines)
		stack = (struct stack){ .frames = stack.frames, .depth = rules->lines };
	if (rules->lines || stack.frames != whole.frames)
		verdict.trimmed = profile_add_stack(filter->profile, &stack);
	return verdict;
}

struct stack_verdict stack_filter_judge(struct stack_filter *filter, stack_id stack)
{
	struct stack_verdict *verdict = VEC_SLOT(&filter->by_stack, stack);

	if (!verdict->is_decided)
		*verdict = decide(filter, stack);
	return *verdict;
}
