/* The text that stands for a frame in reports, in each of the --frames styles. */
#pragma once

#include "base/buf.h"
#include "samples/profile.h"

enum frame_style { FRAMES_LINE, FRAMES_FUNCTION, FRAMES_FULL, FRAMES_CLASSIC };

#define TRUNCATED_LABEL "[truncated]"
#define NO_STACK_PREFIX "[no stack: "

/* A frame flag that is never saved: the outermost frame is the one that --group-by added. */
#define FRAME_GROUP (1U << 31)

bool frame_style_from_name(const char *name, enum frame_style *style);

/* Remembers each frame's label. Set the first two fields and zero the rest. */
struct labeler {
	struct profile *profile;
	enum frame_style style;
	VEC(string_id) by_frame;
	VEC(string_id) labels;
	struct buf text;
};

void labeler_deinit(struct labeler *l);
/* Labels are users' text: each output format escapes them in its own way. */
string_id frame_label(struct labeler *l, frame_id frame);

/* [truncated], [no stack: REASON], or 0 for a complete stack. */
string_id stack_end_label(struct labeler *l, const struct stack *stack);

struct labels {
	const string_id *items;
	size_t len;
};

/*
 * A stack's labels, innermost first, followed by [truncated] or [no stack: REASON] where that
 * applies, and then by the group. Valid until the next call.
 */
struct labels stack_labels(struct labeler *l, stack_id stack);
