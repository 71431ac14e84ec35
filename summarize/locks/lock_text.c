#include "summarize/locks/lock_text.h"

#include <inttypes.h>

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

	buf_format(out, "thread %" PRId32, thread->tid);
	if (!thread->name || thread->name == thread->process_name)
		return;
	buf_add_text(out, " \"");
	buf_add_printable(out, profile_string(p, thread->name));
	buf_add_char(out, '"');
}

void add_call_site(struct buf *out, struct labeler *labeler, struct rules *rules, stack_id stack)
{
	struct judgement judgement = rules_judge(rules, stack);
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
