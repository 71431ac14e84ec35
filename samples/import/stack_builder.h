/*
 * Turns the frames that a format reads, one by one, into stacks. A line alone does not tell all
 * about its frame (whether it is inlined, which module holds it), so formats give drafts, which
 * are completed once for each distinct stack.
 */
#pragma once

#include "base/map.h"
#include "samples/profile.h"

typedef uint32_t draft_id;

/* A draft's flag: it has the address of the frame before it, which is therefore inlined. */
#define DRAFT_SHARES_ADDRESS (UINT32_C(1) << 31)

/* Set `profile` and zero the rest. */
struct stack_builder {
	struct profile *profile;
	struct interner drafts;
	VEC(draft_id) current; /* innermost first */

	struct interner memo_texts;
	VEC(draft_id) memo_drafts;
	size_t memo_bytes;

	VEC(module_id) modules;
	struct interner module_lists;
	uint32_t module_list; /* stands for the content of `modules` */

	struct interner draft_stacks;
	VEC(stack_id) stacks; /* by draft stack */
	VEC(frame_id) frames;
};

void stack_builder_deinit(struct stack_builder *b);

/* The draft's module, if it has one, needs only a path. */
draft_id stack_builder_draft(struct stack_builder *b, const struct frame *draft);

/*
 * A memo from a frame's text to its draft, so that each text is parsed once. It forgets all when
 * it grows large. stack_builder_recall() returns NOT_INTERNED for a text that it does not hold.
 */
draft_id stack_builder_recall(const struct stack_builder *b, struct slice text);
void stack_builder_remember(struct stack_builder *b, struct slice text, draft_id draft);

/* Tells of a module in which later stacks' frames are found, by their path or address. */
void stack_builder_add_module(struct stack_builder *b, const struct module *module);
void stack_builder_forget_modules(struct stack_builder *b);

static inline void stack_builder_push(struct stack_builder *b, draft_id draft)
{
	VEC_PUSH(&b->current, draft);
}

/* Takes back the draft last pushed, for a format whose next line tells more of it. */
struct frame stack_builder_pop(struct stack_builder *b);

static inline size_t stack_builder_depth(const struct stack_builder *b)
{
	return b->current.len;
}

static inline void stack_builder_discard(struct stack_builder *b)
{
	b->current.len = 0;
}

/* Makes a stack of the drafts pushed, and begins the next. Without any it is [no stack: empty]. */
stack_id stack_builder_finish(struct stack_builder *b, enum stack_end end, string_id reason);
