#include "summarize/spans/span_stacks.h"

#include "base/clock.h"
#include "base/map.h"
#include "summarize/sample_times.h"

/* Deeper recursion stays with its ancestor's stack, or stacks would grow with its square. */
#define MAX_NESTING 256

struct queued {
	struct event_place at;
	int64_t duration_ns;
	uint64_t count;
	string_id name;
	enum event_kind kind;
};

struct open_span {
	int64_t end_ns;
	stack_id stack;
	uint32_t cpu_plus_one;
};

struct nest {
	VEC(struct open_span) open; /* outermost first */
	int64_t now_ns;		    /* all before it has been added */
};

struct converter {
	struct profile *profile;
	struct sink *sink;
	bool has_spans;
	VEC(struct nest) nests;	   /* by thread */
	struct map stack_plus_one; /* by name and caller */
	VEC(uint16_t) overpaid_ns; /* by stack */
};

void span_stacks_deinit(struct span_stacks *s)
{
	time_queue_deinit(&s->queue);
}

void span_stacks_add(struct span_stacks *s, const struct event *event)
{
	struct queued queued = { .at = event->at,
				 .duration_ns = MIN(MAX(event->duration_ns, 0), MAX_TIME_NS),
				 .count = MAX(event->count, 1),
				 .name = event->name,
				 .kind = event->kind };

	s->has_spans |= event->kind == EVENT_SPAN;
	if (event->kind != (s->has_spans ? EVENT_SPAN : EVENT_INSTANT))
		return;
	if (!is_known_time(queued.at.time_ns))
		queued.at.time_ns = 0;
	time_queue_add(&s->queue, queued.at.time_ns, queued.duration_ns,
		       (struct slice){ (const char *)&queued, sizeof(queued) });
}

stack_id named_stack(struct profile *profile, string_id name, uint32_t caller_plus_one)
{
	struct stack stack = { 0 };

	if (caller_plus_one)
		stack = profile_stack(profile, caller_plus_one - 1);

	AUTO_FREE frame_id *frames = must_alloc(stack.depth + 1, sizeof(*frames));

	frames[0] = profile_add_frame(profile,
				      &(struct frame){ .name = name, .flags = FRAME_SYNTHETIC });
	for (uint32_t i = 0; i < stack.depth; i++)
		frames[i + 1] = stack.frames[i];
	stack.frames = frames;
	stack.depth++;
	if (stack.end == STACK_UNREAD)
		stack.end = STACK_TRUNCATED;
	return profile_add_stack(profile, &stack);
}

static stack_id stack_of(struct converter *c, string_id name, uint32_t caller_plus_one)
{
	uint64_t *known = map_slot(&c->stack_plus_one, (uint64_t)name << 32 | caller_plus_one);

	if (!*known)
		*known = named_stack(c->profile, name, caller_plus_one) + 1;
	return *known - 1;
}

/* Many spans last under a microsecond, so what rounding adds is taken off the stack's next. */
static void add_time(struct converter *c, struct sample sample)
{
	uint16_t *overpaid_ns = VEC_SLOT(&c->overpaid_ns, sample.stack);
	int64_t due_ns = sample.duration_ns - *overpaid_ns;
	int64_t microseconds = (due_ns + NS_PER_US - 1) / NS_PER_US;

	*overpaid_ns = microseconds * NS_PER_US - due_ns;
	sample.weight = microseconds;
	if (sample.weight)
		sink_add(c->sink, &sample);
}

static void advance(struct converter *c, thread_id thread, int64_t until_ns)
{
	struct nest *nest = VEC_SLOT(&c->nests, thread);

	for (; nest->open.len; nest->open.len--) {
		const struct open_span *inner = &nest->open.items[nest->open.len - 1];
		int64_t end_ns = MIN(inner->end_ns, until_ns);

		add_time(c, (struct sample){ .time_ns = nest->now_ns,
					     .duration_ns = end_ns - nest->now_ns,
					     .stack = inner->stack,
					     .thread = thread,
					     .cpu_plus_one = inner->cpu_plus_one });
		nest->now_ns = end_ns;
		if (inner->end_ns > until_ns)
			break;
	}
	nest->now_ns = until_ns;
}

/* False if it crosses the end of the span before it, and so is no part of that. */
static bool open_nested(struct converter *c, const struct queued *span)
{
	advance(c, span->at.thread, span->at.time_ns);

	struct nest *nest = &c->nests.items[span->at.thread];
	const struct open_span *outer =
		nest->open.len ? &nest->open.items[nest->open.len - 1] : NULL;
	int64_t end_ns = span->at.time_ns + span->duration_ns;
	uint32_t caller_plus_one = span->at.stack_plus_one;

	if (outer && outer->end_ns < end_ns)
		return false;
	if (outer && !caller_plus_one)
		caller_plus_one = outer->stack + 1;
	if (nest->open.len < MAX_NESTING)
		VEC_PUSH(&nest->open, { .end_ns = end_ns,
					.stack = stack_of(c, span->name, caller_plus_one),
					.cpu_plus_one = span->at.cpu_plus_one });
	return true;
}

static void convert(void *context, const void *record)
{
	struct converter *c = context;
	const struct queued *event = record;

	if (c->has_spans && event->kind != EVENT_SPAN)
		return;
	c->profile->origin.unit = c->has_spans ? UNIT_MICROSECONDS : UNIT_SAMPLES;
	c->profile->origin.period_ns = 0;
	if (c->has_spans && event->count == 1 && event->at.time_ns && event->at.thread &&
	    open_nested(c, event))
		return;

	struct sample sample = {
		.time_ns = event->at.time_ns,
		.weight = event->count,
		.stack = stack_of(c, event->name, event->at.stack_plus_one),
		.thread = event->at.thread,
		.cpu_plus_one = event->at.cpu_plus_one,
		.duration_ns = event->duration_ns,
	};

	if (c->has_spans)
		add_time(c, sample);
	else
		sink_add(c->sink, &sample);
}

int span_stacks_drain(struct span_stacks *s, struct profile *profile, struct sink *sink,
		      struct error *err)
{
	struct converter c = { .profile = profile, .sink = sink, .has_spans = s->has_spans };
	int rc = time_queue_drain(&s->queue, convert, &c, err);

	for (thread_id thread = 0; thread < c.nests.len; thread++) {
		advance(&c, thread, INT64_MAX);
		VEC_FREE(&c.nests.items[thread].open);
	}
	VEC_FREE(&c.nests);
	VEC_FREE(&c.overpaid_ns);
	map_deinit(&c.stack_plus_one);
	return rc;
}
