#include "summarize/filter.h"

#include <stdio.h>

enum verdict { UNDECIDED, KEEP, DROP };

void filter_options_deinit(struct filter_options *options)
{
	patterns_deinit(&options->tids);
	patterns_deinit(&options->thread_names);
}

bool filter_needs_thread_details(const struct filter_options *options)
{
	return options->states || patterns_given(&options->thread_names);
}

bool filter_wants_tid(const struct filter *filter, pid_t tid)
{
	char text[16] = "";

	if (!patterns_given(&filter->options->tids))
		return true;
	if (tid)
		snprintf(text, sizeof(text), "%d", tid);
	return patterns_match(&filter->options->tids, slice_of(text));
}

static enum verdict judge_thread(const struct filter *filter, thread_id id)
{
	const struct thread *thread = profile_thread(filter->profile, id);
	const struct patterns *names = &filter->options->thread_names;

	if (patterns_given(names) &&
	    !patterns_match(names, profile_string(filter->profile, thread->name)))
		return DROP;
	return filter_wants_tid(filter, thread->tid) ? KEEP : DROP;
}

bool filter_wants_thread(struct filter *filter, thread_id thread, enum thread_state state)
{
	uint8_t *verdict = VEC_SLOT(&filter->verdict_by_thread, thread);
	uint32_t states = filter->options->states;

	if (*verdict == UNDECIDED)
		*verdict = judge_thread(filter, thread);
	return *verdict == KEEP && (!states || (states & STATE_BIT(state)));
}

static stack_id trim(struct filter *filter, stack_id id)
{
	struct stack stack = profile_stack(filter->profile, id);
	uint32_t lines = filter->options->lines;

	/* What was asked for is all there, so how the walk ended no longer matters. */
	if (!lines || stack.depth < lines)
		return id;
	return profile_add_stack(filter->profile, &(struct stack){ stack.frames, lines });
}

static void add(struct sink *sink, const struct sample *sample)
{
	struct filter *filter = CONTAINER_OF(sink, struct filter, sink);

	if (!filter_wants_thread(filter, sample->thread, sample->state))
		return;

	stack_id *trimmed_plus_one = VEC_SLOT(&filter->trimmed_plus_one, sample->stack);
	struct sample trimmed = *sample;

	if (!*trimmed_plus_one)
		*trimmed_plus_one = trim(filter, sample->stack) + 1;
	trimmed.stack = *trimmed_plus_one - 1;
	sink_add(filter->next, &trimmed);
}

static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	sink_end_snapshot(CONTAINER_OF(sink, struct filter, sink)->next, time_ns);
}

void filter_init(struct filter *filter, struct profile *profile,
		 const struct filter_options *options, struct sink *next)
{
	*filter = (struct filter){ { add, end_snapshot }, next, profile, options };
}

void filter_deinit(struct filter *filter)
{
	VEC_FREE(&filter->verdict_by_thread);
	VEC_FREE(&filter->trimmed_plus_one);
}
