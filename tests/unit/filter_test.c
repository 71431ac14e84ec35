/* What the command line cannot easily show: shares of samples that last, and events. */
#include "summarize/filter.h"
#include "tests/unit/recorder.h"

struct fixture {
	struct recorder recorder;
	VEC(struct event) events;
	struct filter_options options;
	struct filter filter;
};

static void keep_event(struct sink *sink, const struct event *event)
{
	VEC_PUSH(&CONTAINER_OF(sink, struct fixture, recorder.sink)->events, *event);
}

static void fixture_init(struct fixture *f, struct filter_options options)
{
	*f = (struct fixture){ .options = options };
	recorder_init(&f->recorder);
	f->recorder.sink.add_event = keep_event;
	f->recorder.profile.origin.time_base = TIME_EPOCH;
	filter_init(&f->filter, &f->recorder.profile, &f->options, &f->recorder.sink);
}

static void fixture_deinit(struct fixture *f)
{
	filter_deinit(&f->filter);
	filter_options_deinit(&f->options);
	VEC_FREE(&f->events);
	recorder_deinit(&f->recorder);
}

static struct filter_options between(int64_t from_ns, int64_t to_ns)
{
	return (struct filter_options){ .times = { { LIMIT_ABSOLUTE, from_ns },
						   { LIMIT_ABSOLUTE, to_ns } } };
}

static void add_pattern(struct fixture *f, struct patterns *patterns, const char *text)
{
	assert_int_equal(patterns_add(patterns, slice_of(text), &f->recorder.error), 0);
}

/* A frame for each word. */
static stack_id stack_of(struct fixture *f, const char *names)
{
	struct profile *p = &f->recorder.profile;
	struct slice rest = slice_of(names);
	frame_id frames[4];
	uint32_t depth = 0;

	while (rest.len)
		frames[depth++] = profile_add_frame(
			p,
			&(struct frame){ .name = profile_add_string(p, slice_take_word(&rest)) });
	return profile_add_stack(p, &(struct stack){ frames, depth });
}

static struct event_place place(struct fixture *f, int32_t tid, const char *names)
{
	return (struct event_place){ .thread = profile_add_thread(&f->recorder.profile,
								  &(struct thread){ 1, tid }),
				     .stack_plus_one = names ? stack_of(f, names) + 1 : 0 };
}

static bool passes(struct fixture *f, struct event event)
{
	f->events.len = 0;
	sink_add_event(&f->filter.sink, &event);
	return f->events.len == 1;
}

/* What is left of a sample that lasts from 1000 to 2000. */
static struct sample cut(uint64_t weight, int64_t from_ns, int64_t to_ns)
{
	CLEANUP(fixture_deinit) struct fixture f;

	fixture_init(&f, between(from_ns, to_ns));
	sink_add(&f.filter.sink, &(struct sample){ 1000, weight, stack_of(&f, "a"),
						   .duration_ns = 1000, .asleep_ns = 7 });
	return f.recorder.samples.len ? f.recorder.samples.items[0] : (struct sample){ 0 };
}

static void a_sample_across_a_limit_keeps_its_share(void **state)
{
	struct sample middle = cut(100, 1200, 1500);

	assert_int_equal(middle.weight, 30);
	assert_int_equal(middle.time_ns, 1200);
	assert_int_equal(middle.duration_ns, 300);
	assert_int_equal(middle.asleep_ns, 207);
	assert_int_equal(cut(100, 2000, 3000).time_ns, 0);
	assert_int_equal(cut(100, 1, 1000).time_ns, 0);
}

static void the_shares_of_adjoining_ranges_add_up(void **state)
{
	static const uint64_t weights[] = { 1, 3, 999, UINT64_MAX };

	for (size_t i = 0; i < ARRAY_LEN(weights); i++)
		for (int64_t at = 900; at <= 2100; at += 25)
			assert_int_equal(cut(weights[i], 1, at).weight +
						 cut(weights[i], at, at + 333).weight +
						 cut(weights[i], at + 333, 9000).weight,
					 weights[i]);
}

static void events_are_selected_by_time(void **state)
{
	CLEANUP(fixture_deinit) struct fixture f;

	fixture_init(&f, between(100, 200));
	assert_true(passes(&f, (struct event){ EVENT_SPAN, .at = { 50 }, .duration_ns = 51 }));
	assert_false(passes(&f, (struct event){ EVENT_SPAN, .at = { 50 }, .duration_ns = 50 }));
	assert_true(passes(&f, (struct event){ EVENT_INSTANT, .at = { 100 } }));
	assert_false(passes(&f, (struct event){ EVENT_INSTANT, .at = { 200 } }));
	assert_false(passes(&f, (struct event){ EVENT_INSTANT }));
	assert_true(passes(&f, (struct event){ EVENT_LOSS }));
}

static void events_are_selected_by_thread(void **state)
{
	CLEANUP(fixture_deinit) struct fixture f;

	fixture_init(&f, (struct filter_options){ 0 });
	add_pattern(&f, &f.options.tids, "7");

	struct event_place wanted = place(&f, 7, NULL), other = place(&f, 8, NULL);

	assert_true(passes(&f, (struct event){ EVENT_ON_CPU, .at = wanted }));
	assert_false(passes(&f, (struct event){ EVENT_LOCK_WAIT, .at = other, .peer = wanted }));
	assert_true(passes(&f, (struct event){ EVENT_FLOW, .at = other, .peer = wanted }));
	assert_true(passes(&f, (struct event){ EVENT_LOSS, .at = other }));
	assert_true(passes(&f, (struct event){ EVENT_COUNTER }));
}

static void the_stacks_of_events_are_selected_and_trimmed(void **state)
{
	CLEANUP(fixture_deinit) struct fixture f;

	fixture_init(&f, (struct filter_options){ .stacks.lines = 1 });
	add_pattern(&f, &f.options.stacks.match, "commit");
	add_pattern(&f, &f.options.stacks.hide, "futex");

	struct event_place waiter = place(&f, 7, "futex lock commit"),
			   holder = place(&f, 8, "futex sync main");

	assert_false(passes(&f, (struct event){ EVENT_LOCK_WAIT, .at = holder, .peer = waiter }));
	assert_false(passes(&f, (struct event){ EVENT_SPAN, .at = place(&f, 7, NULL) }));
	assert_true(passes(&f, (struct event){ EVENT_LOCK_WAIT, .at = waiter, .peer = holder }));
	assert_int_equal(f.events.items[0].at.stack_plus_one, stack_of(&f, "lock") + 1);
	assert_int_equal(f.events.items[0].peer.stack_plus_one, stack_of(&f, "sync") + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_across_a_limit_keeps_its_share),
		cmocka_unit_test(the_shares_of_adjoining_ranges_add_up),
		cmocka_unit_test(events_are_selected_by_time),
		cmocka_unit_test(events_are_selected_by_thread),
		cmocka_unit_test(the_stacks_of_events_are_selected_and_trimmed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
