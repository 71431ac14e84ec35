#include "summarize/grouper.h"

#include <inttypes.h>

static const char *const key_names[] = {
	[GROUP_NAME] = "name",	 [GROUP_TID] = "tid",	  [GROUP_PROCESS] = "process",
	[GROUP_QUERY] = "query", [GROUP_STATE] = "state",
};

bool group_key_from_name(const char *name, enum group_key *key)
{
	int index = slice_index_in(slice_of(name), key_names, ARRAY_LEN(key_names));

	if (index >= 0)
		*key = index;
	return index >= 0;
}

void grouper_deinit(struct grouper *grouper)
{
	map_deinit(&grouper->grouped_plus_one);
	VEC_FREE(&grouper->frames);
}

static void add_process(struct buf *text, struct slice name, int32_t pid)
{
	buf_add_slice(text, name);
	if (pid)
		buf_format(text, name.len ? "(%" PRId32 ")" : "%" PRId32, pid);
}

static frame_id group_frame(const struct grouper *grouper, const struct sample *sample)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	struct profile *p = grouper->profile;
	const struct thread *thread = profile_thread(p, sample->thread);

	if (grouper->key == GROUP_NAME)
		buf_add_slice(&text, profile_string(p, thread->name));
	else if (grouper->key == GROUP_TID && thread->tid)
		buf_format(&text, "%" PRId32, thread->tid);
	else if (grouper->key == GROUP_PROCESS)
		add_process(&text, profile_string(p, thread->process_name), thread->pid);
	else if (grouper->key == GROUP_QUERY)
		buf_add_slice(&text, profile_string(p, sample->query));
	else if (grouper->key == GROUP_STATE && sample->state != STATE_UNKNOWN)
		buf_add_text(&text, thread_state_name(sample->state));
	if (!text.len)
		buf_format(&text, "[no %s]", key_names[grouper->key]);
	return profile_add_frame(p,
				 &(struct frame){ .name = profile_add_string(p, buf_slice(&text)),
						  .flags = FRAME_SYNTHETIC | FRAME_GROUP });
}

static stack_id add_outermost(struct grouper *grouper, stack_id id, frame_id frame)
{
	struct stack stack = profile_stack(grouper->profile, id);

	VEC_RESERVE(&grouper->frames, (size_t)stack.depth + 1);
	memcpy(grouper->frames.items, stack.frames, stack.depth * sizeof(frame_id));
	grouper->frames.items[stack.depth++] = frame;
	stack.frames = grouper->frames.items;
	return profile_add_stack(grouper->profile, &stack);
}

stack_id grouper_apply(struct grouper *grouper, const struct sample *sample)
{
	if (grouper->key == GROUP_NONE)
		return sample->stack;

	uint32_t group = grouper->key == GROUP_QUERY   ? sample->query
			 : grouper->key == GROUP_STATE ? sample->state
						       : sample->thread;
	uint64_t *plus_one =
		map_slot(&grouper->grouped_plus_one, (uint64_t)sample->stack << 32 | group);

	if (!*plus_one)
		*plus_one = add_outermost(grouper, sample->stack, group_frame(grouper, sample)) + 1;
	return *plus_one - 1;
}
