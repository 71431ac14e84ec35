#include "summarize/filter.h"

#include <inttypes.h>
#include <stdio.h>

#include "summarize/spans/span_stacks.h"

enum verdict { UNDECIDED, KEEP, DROP };

void filter_options_deinit(struct filter_options *options)
{
	patterns_deinit(&options->tids);
	patterns_deinit(&options->thread_names);
	patterns_deinit(&options->stacks.match);
	patterns_deinit(&options->stacks.exclude);
	patterns_deinit(&options->stacks.hide);
}

bool filter_needs_thread_details(const struct filter_options *options)
{
	return options->states || patterns_given(&options->thread_names) ||
	       options->group_by == GROUP_NAME || options->group_by == GROUP_PROCESS ||
	       options->group_by == GROUP_STATE;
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

static bool wants_thread_id(struct filter *filter, thread_id thread)
{
	uint8_t *verdict = VEC_SLOT(&filter->verdict_by_thread, thread);

	if (*verdict == UNDECIDED)
		*verdict = judge_thread(filter, thread);
	return *verdict == KEEP;
}

bool filter_wants_state(const struct filter *filter, enum thread_state state)
{
	uint32_t states = filter->options->states;

	return !states || (states & STATE_BIT(state));
}

bool filter_wants_thread(struct filter *filter, thread_id thread, enum thread_state state)
{
	return wants_thread_id(filter, thread) && filter_wants_state(filter, state);
}

static void note_contents(struct filter *filter, const struct sample *sample)
{
	const struct thread *thread = profile_thread(filter->profile, sample->thread);

	filter->saw_sample = true;
	filter->saw_tid |= thread->tid != 0;
	filter->saw_name |= thread->name != 0;
	filter->saw_process |= thread->pid || thread->process_name;
	filter->saw_state |= sample->state != STATE_UNKNOWN;
	filter->saw_query |= sample->query || sample->connection_id;
}

static bool accepts_time(struct filter *filter, int64_t time_ns)
{
	enum time_problem problem =
		time_window_accept(&filter->window, time_ns, filter->profile->origin.time_base);

	filter->time_problems[problem]++;
	return problem == TIME_USABLE;
}

static void add(struct sink *sink, const struct sample *whole)
{
	struct filter *filter = CONTAINER_OF(sink, struct filter, sink);
	struct sample sample = *whole;

	note_contents(filter, &sample);
	if (time_range_given(&filter->options->times) &&
	    !(accepts_time(filter, sample.time_ns) && time_window_cut(&filter->window, &sample)))
		return;
	if (!filter_wants_thread(filter, sample.thread, sample.state))
		return;

	struct stack_verdict verdict = stack_filter_judge(&filter->stacks, sample.stack);

	if (!verdict.is_selected)
		return;
	sample.stack = verdict.trimmed;
	sample.stack = grouper_apply(&filter->grouper, &sample);
	filter->in_snapshot = true;
	sink_add(sink->next, &sample);
}

/* A snapshot outside the range must not count as one in which every thread was filtered out. */
static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	struct filter *filter = CONTAINER_OF(sink, struct filter, sink);

	if (filter->in_snapshot || !time_range_given(&filter->options->times) ||
	    time_window_overlaps(&filter->window, time_ns, 0))
		sink_end_snapshot(sink->next, time_ns);
	filter->in_snapshot = false;
}

static bool wants_event_time(struct filter *filter, const struct event *event)
{
	if (!time_range_given(&filter->options->times) ||
	    (event->kind == EVENT_LOSS && !event->at.time_ns))
		return true;
	return accepts_time(filter, event->at.time_ns) &&
	       time_window_overlaps(&filter->window, event->at.time_ns, event->duration_ns);
}

static bool wants_place(struct filter *filter, const struct event *event,
			const struct event_place *place)
{
	const struct stack_rules *rules = &filter->options->stacks;
	bool is_named = event->kind <= EVENT_FLOW;

	if (!wants_thread_id(filter, place->thread))
		return false;
	if (is_named && (patterns_given(&rules->match) || patterns_given(&rules->exclude))) {
		stack_id stack = named_stack(filter->profile, event->name, place->stack_plus_one);

		return stack_filter_judge(&filter->stacks, stack).is_selected;
	}
	if (!place->stack_plus_one)
		return !patterns_given(&rules->match);
	return stack_filter_judge(&filter->stacks, place->stack_plus_one - 1).is_selected;
}

static bool wants_event_place(struct filter *filter, const struct event *event)
{
	/* A loss may have hit any thread, and a counter without one belongs to all. */
	if (event->kind == EVENT_LOSS || (event->kind == EVENT_COUNTER && !event->at.thread))
		return true;
	/* A selected thread may wait for any party. */
	if (event->kind == EVENT_FACT)
		return true;
	return wants_place(filter, event, &event->at) ||
	       (event->kind == EVENT_FLOW && event->peer.thread &&
		wants_place(filter, event, &event->peer));
}

static void trim_place(struct filter *filter, struct event_place *place)
{
	if (!place->stack_plus_one)
		return;

	stack_id trimmed = stack_filter_judge(&filter->stacks, place->stack_plus_one - 1).trimmed;

	place->stack_plus_one =
		grouper_apply(&filter->grouper,
			      &(struct sample){ .stack = trimmed, .thread = place->thread }) +
		1;
}

static void add_event(struct sink *sink, const struct event *whole)
{
	struct filter *filter = CONTAINER_OF(sink, struct filter, sink);
	struct event event = *whole;

	if (!wants_event_time(filter, &event))
		return;
	if (!wants_event_place(filter, &event)) {
		if (event.kind != EVENT_LOCK_WAIT || !(event.flags & EVENT_IN_SNAPSHOT))
			return;
		event.kind = EVENT_FACT; /* a selected thread's chain may lead through it */
	}
	trim_place(filter, &event.at);
	trim_place(filter, &event.peer);
	sink_add_event(sink->next, &event);
}

void filter_init(struct filter *filter, struct profile *profile,
		 const struct filter_options *options, struct sink *next)
{
	*filter = (struct filter){
		.sink = { .add = add,
			  .end_snapshot = end_snapshot,
			  .add_event = add_event,
			  .next = next,
			  .is_filter = true },
		.profile = profile,
		.options = options,
		.grouper = { .profile = profile, .key = options->group_by },
		.window = { .range = &options->times },
	};
	stack_filter_init(&filter->stacks, profile, &options->stacks);
}

void filter_deinit(struct filter *filter)
{
	VEC_FREE(&filter->verdict_by_thread);
	stack_filter_deinit(&filter->stacks);
	grouper_deinit(&filter->grouper);
}

static void explain_times(const struct filter *filter, const struct notices *notices)
{
	uint64_t missing = filter->time_problems[TIME_MISSING];
	uint64_t on_other_clock = filter->time_problems[TIME_ON_OTHER_CLOCK];

	if (missing && !filter->window.is_anchored)
		notice_warn(notices, "--from and --to need times, and this input has none");
	else if (missing)
		notice_warn(notices,
			    "--from and --to left out the samples that have no time: %" PRIu64,
			    missing);
	if (on_other_clock && !filter->window.is_anchored)
		notice_warn(notices,
			    "this input's times are not dates; give --from and --to as +DURATION");
	else if (on_other_clock)
		notice_warn(notices,
			    "--from and --to left out the samples timed by another clock: %" PRIu64,
			    on_other_clock);
}

void filter_explain(const struct filter *filter, const struct notices *notices)
{
	const struct filter_options *options = filter->options;
	const struct {
		bool is_given, is_met;
		const char *option, *need;
	} needs[] = {
		{ patterns_given(&options->tids), filter->saw_tid, "--tids", "thread ids" },
		{ patterns_given(&options->thread_names), filter->saw_name, "--thread-name",
		  "thread names" },
		{ options->states != 0, filter->saw_state, "--state", "thread states" },
		{ options->group_by == GROUP_NAME, filter->saw_name, "--group-by name",
		  "thread names" },
		{ options->group_by == GROUP_TID, filter->saw_tid, "--group-by tid", "thread ids" },
		{ options->group_by == GROUP_PROCESS, filter->saw_process, "--group-by process",
		  "process ids or names" },
		{ options->group_by == GROUP_STATE, filter->saw_state, "--group-by state",
		  "thread states" },
		{ options->group_by == GROUP_QUERY, filter->saw_query, "--group-by query",
		  "queries" },
	};

	explain_times(filter, notices);
	for (size_t i = 0; filter->saw_sample && i < ARRAY_LEN(needs); i++)
		if (needs[i].is_given && !needs[i].is_met)
			notice_warn(notices, "%s needs %s, and this input has none",
				    needs[i].option, needs[i].need);
}
