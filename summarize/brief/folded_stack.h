/* A stack, reduced to the frames that tell a person something. */
#pragma once

#include "samples/label.h"
#include "summarize/rules/rules.h"

struct folded_stack {
	VEC(string_id) labels; /* innermost first */
};

/* Replaces `folded` by the frames that are neither wrappers, nor start-up, nor the kernel's. */
void fold_stack(struct labeler *labeler, struct rules *rules, stack_id id,
		struct folded_stack *folded);
/* The kernel's frames, joined by " < "; 0 if there is none. */
string_id kernel_frames_text(struct labeler *labeler, stack_id id);
/* Whether a system call's name adds to frames that are joined by " < ". A futex never does. */
bool syscall_says_more(struct slice call, struct slice frames);
