#include "summarize/brief/folded_stack.h"

/* Python's functions have short names, such as "run", and long bodies, so they keep their lines. */
static string_id label_of(struct labeler *labeler, const struct frame *frame, string_id label)
{
	struct profile *p = labeler->profile;

	if (labeler->style != FRAMES_FUNCTION || !(frame->flags & FRAME_INTERPRETED) ||
	    !frame->line)
		return label;

	AUTO_FREE char *text = must_format(
		"%s(%.*s:%u)", profile_text(p, label),
		SLICE_ARGS(slice_basename(profile_string(p, frame->file))), frame->line);

	return profile_add_text(p, text);
}

void fold_stack(struct labeler *labeler, struct rules *rules, stack_id id,
		struct folded_stack *folded)
{
	struct profile *p = labeler->profile;
	struct judgement verdict = rules_judge(rules, id);
	struct labels labels = stack_labels(labeler, id);
	struct stack stack = profile_stack(p, id);

	folded->labels.len = 0;
	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(p, stack.frames[i]);
		/* Not by recursion: unnamed code, or a part of a function inlined into itself. */
		bool repeats = i && labels.items[i] == labels.items[i - 1] &&
			       (!frame->name ||
				(profile_frame(p, stack.frames[i - 1])->flags & FRAME_INLINED));
		bool tells =
			i > verdict.first && i < verdict.end && !repeats &&
			!(rules_frame_roles(rules, stack.frames[i]) & (ROLE_WRAPPER | ROLE_OMIT));

		if (i == verdict.first || tells || (frame->flags & FRAME_SYNTHETIC))
			VEC_PUSH(&folded->labels, label_of(labeler, frame, labels.items[i]));
	}
	if (labels.len > stack.depth)
		VEC_PUSH(&folded->labels, labels.items[stack.depth]);
}

string_id kernel_frames_text(struct labeler *labeler, stack_id id)
{
	struct profile *p = labeler->profile;
	struct stack stack = profile_stack(p, id);
	CLEANUP(buf_deinit) struct buf text = { 0 };

	for (uint32_t i = 0; i < stack.depth; i++) {
		if (!(profile_frame(p, stack.frames[i])->flags & FRAME_KERNEL))
			break;
		buf_add_text(&text, i ? " < " : "");
		buf_add_slice(&text, profile_string(p, frame_label(labeler, stack.frames[i])));
	}
	return profile_add_string(p, buf_slice(&text));
}

bool syscall_says_more(struct slice call, struct slice frames)
{
	struct slice innermost = slice_take_until(&frames, ' ');

	return call.len && !slice_is(call, "futex") && !slice_is(call, "restart_syscall") &&
	       !memmem(innermost.ptr, innermost.len, call.ptr, call.len);
}
