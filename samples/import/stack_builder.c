#include "samples/import/stack_builder.h"

#define MAX_MEMO_BYTES (8 * MIB)
#define MEMO_ENTRY_OVERHEAD 48
/* A frame's module is sought among only so many, the latest, to keep any input linear. */
#define MAX_MODULES_SEARCHED 4096

void stack_builder_deinit(struct stack_builder *b)
{
	interner_deinit(&b->drafts);
	VEC_FREE(&b->current);
	interner_deinit(&b->memo_texts);
	VEC_FREE(&b->memo_drafts);
	VEC_FREE(&b->modules);
	interner_deinit(&b->module_lists);
	interner_deinit(&b->draft_stacks);
	VEC_FREE(&b->stacks);
	VEC_FREE(&b->frames);
}

draft_id stack_builder_draft(struct stack_builder *b, const struct frame *draft)
{
	return intern(&b->drafts, draft, sizeof(*draft));
}

draft_id stack_builder_recall(const struct stack_builder *b, struct slice text)
{
	uint32_t id = interner_find(&b->memo_texts, text.ptr, text.len);

	return id == NOT_INTERNED ? NOT_INTERNED : b->memo_drafts.items[id];
}

void stack_builder_remember(struct stack_builder *b, struct slice text, draft_id draft)
{
	if (b->memo_bytes > MAX_MEMO_BYTES) {
		interner_deinit(&b->memo_texts);
		b->memo_texts = (struct interner){ 0 };
		b->memo_bytes = 0;
	}
	b->memo_bytes += text.len + MEMO_ENTRY_OVERHEAD;

	uint32_t id = intern(&b->memo_texts, text.ptr, text.len);

	*VEC_SLOT(&b->memo_drafts, id) = draft;
}

void stack_builder_add_module(struct stack_builder *b, const struct module *module)
{
	module_id id = profile_add_module(b->profile, module);
	uint32_t longer_list[] = { b->module_list, id };

	VEC_PUSH(&b->modules, id);
	b->module_list = 1 + intern(&b->module_lists, longer_list, sizeof(longer_list));
}

void stack_builder_forget_modules(struct stack_builder *b)
{
	b->modules.len = 0;
	b->module_list = 0;
}

static module_id find_module(const struct stack_builder *b, const struct frame *frame)
{
	string_id path = profile_module(b->profile, frame->module)->path;
	uint64_t addr = lookup_addr(frame->addr, frame->flags & FRAME_INTERRUPTED);
	module_id same_path = 0;

	for (size_t i = 0; i < MIN(b->modules.len, MAX_MODULES_SEARCHED); i++) {
		module_id id = b->modules.items[b->modules.len - 1 - i];
		const struct module *module = profile_module(b->profile, id);

		if (path && module->path != path)
			continue;
		if (addr >= module->start && addr < module->end)
			return id;
		if (path && !same_path)
			same_path = id;
	}
	return same_path ? same_path : frame->module;
}

static const struct frame *draft_at(const struct stack_builder *b, size_t index)
{
	return (const void *)interned(&b->drafts, b->current.items[index]).ptr;
}

struct frame stack_builder_pop(struct stack_builder *b)
{
	return *draft_at(b, --b->current.len);
}

static void complete_frames(struct stack_builder *b, size_t depth)
{
	/* The innermost frame was interrupted, just like one below a signal frame. */
	struct frame inner = { .flags = FRAME_SIGNAL };

	b->frames.len = 0;
	for (size_t i = 0; i < depth; i++) {
		struct frame frame = *draft_at(b, i);

		if (inner.flags & FRAME_INLINED) {
			frame.addr = inner.addr;
			frame.flags |= inner.flags & FRAME_INTERRUPTED;
		} else if (inner.flags & FRAME_SIGNAL) {
			frame.flags |= FRAME_INTERRUPTED;
		}
		if (i + 1 < depth && (draft_at(b, i + 1)->flags & DRAFT_SHARES_ADDRESS) &&
		    !(frame.flags & FRAME_SIGNAL))
			frame.flags |= FRAME_INLINED;
		frame.flags &= ~DRAFT_SHARES_ADDRESS;
		frame.module = find_module(b, &frame);
		VEC_PUSH(&b->frames, profile_add_frame(b->profile, &frame));
		inner = frame;
	}
}

stack_id stack_builder_finish(struct stack_builder *b, enum stack_end end, string_id reason)
{
	size_t depth = b->current.len;

	if (!depth && end == STACK_COMPLETE)
		return profile_add_unread_stack(b->profile, "empty");

	/* The drafts, and all else that the result depends on, are its key. */
	VEC_PUSH(&b->current, end);
	VEC_PUSH(&b->current, reason);
	VEC_PUSH(&b->current, b->module_list);

	uint32_t id = intern(&b->draft_stacks, b->current.items, b->current.len * sizeof(draft_id));

	if (id == b->stacks.len) {
		complete_frames(b, depth);

		struct stack stack = { b->frames.items, depth, end, reason };

		VEC_PUSH(&b->stacks, profile_add_stack(b->profile, &stack));
	}
	b->current.len = 0;
	return b->stacks.items[id];
}
