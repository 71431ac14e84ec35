#include "summarize/locks/lock_text.h"

#include <inttypes.h>

#include "samples/c_library.h"

void add_lock_name(struct buf *out, const struct profile *p, const struct event *event)
{
	buf_add_printable(out, profile_string(p, event->category));
	buf_add_char(out, ' ');
	if (event->name)
		buf_add_printable(out, profile_string(p, event->name));
	else
		buf_format(out, "0x%" PRIx64, event->id);
}

void add_thread_name(struct buf *out, const struct profile *p, thread_id id)
{
	const struct thread *thread = profile_thread(p, id);

	if (thread->goroutine) {
		buf_format(out, "goroutine %" PRIu64, thread->goroutine);
		return;
	}
	buf_format(out, "thread %" PRId32, thread->tid);
	if (!thread->name || thread->name == thread->process_name)
		return;
	buf_add_text(out, " \"");
	buf_add_printable(out, profile_string(p, thread->name));
	buf_add_char(out, '"');
}

/* The rules know the C library's functions that wait, but not those that unlock, wake or try. */
static uint32_t first_outside_libc(const struct profile *p, stack_id id, struct judgement judgement)
{
	struct stack stack = profile_stack(p, id);

	for (uint32_t i = judgement.first; i < judgement.end; i++) {
		const struct module *module =
			profile_module(p, profile_frame(p, stack.frames[i])->module);

		if (!is_c_library(profile_string(p, module->path)))
			return i;
	}
	return judgement.first;
}

static void add_frames(struct buf *out, struct labeler *labeler, stack_id stack,
		       struct judgement judgement)
{
	uint32_t depth = profile_stack(labeler->profile, stack).depth;
	struct labels labels = stack_labels(labeler, stack);
	const char *separator = "";

	for (size_t i = judgement.first; i < labels.len; i++) {
		/* What follows the frames says why the stack ends there. */
		if (i >= judgement.end && i < depth)
			continue;
		buf_add_text(out, separator);
		buf_add_printable(out, profile_string(labeler->profile, labels.items[i]));
		separator = " < ";
	}
}

void add_call_site(struct buf *out, struct labeler *labeler, struct rules *rules, stack_id stack)
{
	add_frames(out, labeler, stack, rules_judge(rules, stack));
}

void add_caller_of_libc(struct buf *out, struct labeler *labeler, struct rules *rules,
			stack_id stack)
{
	struct judgement judgement = rules_judge(rules, stack);

	/* What is left of a wait, such as malloc, says whose lock it is. */
	if (!judgement.waits)
		judgement.first = first_outside_libc(labeler->profile, stack, judgement);
	add_frames(out, labeler, stack, judgement);
}
