/* Feeds timelines with made-up threads, whose true shares are known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/clock.h"
#include "capture/record/timeline.h"

#define PERIOD_NS (20 * NS_PER_MS)

enum { WORK = 1, LONG_WAIT, SHORT_WAIT, ANY_STACK, IN_KERNEL };

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order in which tests list them
struct phase {
	enum sched_state sched_state;
	int64_t ns;
	raw_stack_id stack;
	int64_t woken_ns; /* the end of a sleep that is a wait for a CPU */
};

struct thread_model {
	struct sampling_rate rate;
	struct timeline timeline;
	int64_t step_ns;
	int64_t now_ns, next_step_ns, cpu_until_sample_ns, run_delay_ns;
};

static void begin(struct thread_model *m, uint32_t slowdown, int64_t step_ns, uint64_t seed)
{
	*m = (struct thread_model){ .rate = { PERIOD_NS, slowdown },
				    .step_ns = step_ns,
				    .next_step_ns = step_ns,
				    .cpu_until_sample_ns = PERIOD_NS * slowdown };
	timeline_init(&m->timeline, &m->rate, 0, SCHED_STATE_UNKNOWN, seed);
}

static void step(struct thread_model *m, const struct phase *phase, int64_t left_ns)
{
	struct stack_state sleep = { .stack = phase->stack, .state = STATE_SLEEPING };

	timeline_replay(&m->timeline, m->run_delay_ns);
	m->run_delay_ns = 0;
	if (timeline_wants_sleep_stack(&m->timeline) && phase->sched_state == SCHED_STATE_ASLEEP &&
	    left_ns > phase->woken_ns)
		timeline_saw_sleep(&m->timeline, m->now_ns, &sleep);
	m->next_step_ns += m->step_ns;
}

static void live_through(struct thread_model *m, const struct phase *phase, int64_t extra_ns)
{
	struct stack_state running = { .stack = phase->stack, .state = STATE_RUNNING };
	bool on_cpu = phase->sched_state == SCHED_STATE_ON_CPU;

	timeline_add_switch(&m->timeline, m->now_ns, 0, phase->sched_state);
	for (int64_t left_ns = phase->ns + extra_ns; left_ns > 0;) {
		int64_t ns = MIN(left_ns, m->next_step_ns - m->now_ns);

		if (on_cpu)
			ns = MIN(ns, m->cpu_until_sample_ns);
		m->now_ns += ns;
		left_ns -= ns;
		if (on_cpu && (m->cpu_until_sample_ns -= ns) == 0) {
			if (phase->stack != IN_KERNEL)
				timeline_add_sample(&m->timeline, m->now_ns, 0, &running);
			m->cpu_until_sample_ns = PERIOD_NS * m->rate.slowdown;
		}
		if (m->now_ns == m->next_step_ns && left_ns)
			step(m, phase, left_ns);
		else if (m->now_ns == m->next_step_ns)
			m->next_step_ns++;
	}
	m->run_delay_ns +=
		phase->sched_state == SCHED_STATE_PREEMPTED ? phase->ns : phase->woken_ns;
}

static void finish(struct thread_model *m)
{
	timeline_replay(&m->timeline, m->run_delay_ns);
	timeline_finish(&m->timeline, m->now_ns);
}

/* The phases end with a zeroed one. Odd nanoseconds keep them out of step with the periods. */
static void repeat(struct thread_model *m, const struct phase *phases, int64_t seconds)
{
	for (int round = 0; m->now_ns < seconds * NS_PER_S; round++)
		for (const struct phase *phase = phases; phase->ns; phase++)
			live_through(m, phase, round * 7919 % 10007);
	finish(m);
}

static uint64_t periods_of(const struct thread_model *m, enum thread_state state,
			   raw_stack_id stack)
{
	uint64_t periods = 0;

	VEC_FOR_EACH (interval, &m->timeline.intervals)
		if ((!state || interval->seen.state == state) &&
		    (stack == ANY_STACK || interval->seen.stack == stack))
			periods += interval->periods;
	return periods;
}

/* Within a point; at a lowered rate, which blurs the edges of phases, within two. */
#define assert_share(m, state, stack, percent)                                                     \
	assert_float_equal(100.0 * periods_of(m, state, stack) * PERIOD_NS / (m)->now_ns, percent, \
			   MIN((m)->rate.slowdown, 2))

static void assert_spans_tile_its_life(const struct thread_model *m)
{
	int64_t end_ns = 0;

	VEC_FOR_EACH (interval, &m->timeline.intervals) {
		assert_int_equal(interval->start_ns, end_ns);
		end_ns += (int64_t)interval->periods * PERIOD_NS;
	}
	assert_true(llabs(end_ns - m->now_ns) <= PERIOD_NS * (m->rate.slowdown + 1));
}

static void check_mixed_thread(int64_t unit_ns, uint32_t slowdown, int64_t step_ns)
{
	const struct phase phases[] = { { SCHED_STATE_ON_CPU, 2 * unit_ns, WORK },
					{ SCHED_STATE_PREEMPTED, 2 * unit_ns },
					{ SCHED_STATE_ON_CPU, unit_ns, WORK },
					{ SCHED_STATE_ASLEEP, 5 * unit_ns, LONG_WAIT, unit_ns },
					{ 0 } };
	struct thread_model m;

	begin(&m, slowdown, step_ns, 1);
	repeat(&m, phases, 600);
	assert_spans_tile_its_life(&m);
	assert_share(&m, STATE_RUNNING, WORK, 30);
	assert_share(&m, STATE_RUNNABLE, WORK, 20);
	assert_share(&m, STATE_RUNNABLE, LONG_WAIT, 10);
	assert_share(&m, STATE_SLEEPING, LONG_WAIT, 40);
	timeline_deinit(&m.timeline);
}

static void shares_hold_for_slow_and_fast_rhythms(void **state)
{
	check_mixed_thread(310 * NS_PER_US, 1, PERIOD_NS);
	check_mixed_thread(7 * NS_PER_MS, 1, PERIOD_NS);
	check_mixed_thread(130 * NS_PER_MS, 1, PERIOD_NS);
}

static void shares_hold_when_steps_are_late(void **state)
{
	check_mixed_thread(7 * NS_PER_MS, 1, 37 * PERIOD_NS);
}

static void shares_hold_at_a_lowered_rate(void **state)
{
	check_mixed_thread(310 * NS_PER_US, 8, 8 * PERIOD_NS);
	check_mixed_thread(130 * NS_PER_MS, 8, 8 * PERIOD_NS);
}

static void a_brief_sleep_is_not_credited_to_a_long_one(void **state)
{
	const struct phase phases[] = { { SCHED_STATE_ON_CPU, NS_PER_MS, WORK },
					{ SCHED_STATE_ASLEEP, 35 * NS_PER_MS, LONG_WAIT },
					{ SCHED_STATE_ON_CPU, 11 * NS_PER_MS, WORK },
					{ SCHED_STATE_ASLEEP, 3 * NS_PER_MS, SHORT_WAIT },
					{ 0 } };
	struct thread_model m;

	begin(&m, 1, PERIOD_NS, 2);
	repeat(&m, phases, 600);
	assert_share(&m, STATE_SLEEPING, LONG_WAIT, 70);
	assert_share(&m, STATE_SLEEPING, SHORT_WAIT, 6);
	timeline_deinit(&m.timeline);
}

static void a_long_sleep_is_one_span_with_its_own_stack(void **state)
{
	struct thread_model m;

	begin(&m, 1, PERIOD_NS, 3);
	live_through(&m, &(struct phase){ SCHED_STATE_ASLEEP, 10 * NS_PER_S, LONG_WAIT }, 0);
	finish(&m);
	assert_int_equal(m.timeline.intervals.len, 1);
	assert_int_equal(m.timeline.intervals.items[0].periods, 500);
	assert_false(m.timeline.intervals.items[0].seen.is_earlier);
	timeline_deinit(&m.timeline);
}

static void a_preempted_thread_has_an_earlier_stack(void **state)
{
	struct thread_model m;

	begin(&m, 1, PERIOD_NS, 4);
	live_through(&m, &(struct phase){ SCHED_STATE_ON_CPU, NS_PER_S, WORK }, 0);
	live_through(&m, &(struct phase){ SCHED_STATE_PREEMPTED, NS_PER_S }, 0);
	finish(&m);
	assert_int_equal(m.timeline.intervals.len, 2);
	assert_false(m.timeline.intervals.items[0].seen.is_earlier);
	assert_true(m.timeline.intervals.items[1].seen.is_earlier);
	assert_int_equal(periods_of(&m, STATE_RUNNABLE, WORK), 50);
	timeline_deinit(&m.timeline);
}

static void threads_too_brief_for_a_sample_still_count(void **state)
{
	uint64_t running = 0, all = 0;

	for (uint64_t seed = 0; seed < 4000; seed++) {
		struct thread_model m;

		begin(&m, 1, PERIOD_NS, seed);
		live_through(&m, &(struct phase){ SCHED_STATE_ON_CPU, PERIOD_NS / 4, WORK }, 0);
		finish(&m);
		running += periods_of(&m, STATE_RUNNING, ANY_STACK);
		all += periods_of(&m, STATE_UNKNOWN, ANY_STACK);
		timeline_deinit(&m.timeline);
	}
	assert_in_range(running, 900, 1100);
	assert_int_equal(all, running);
}

static void check_unsampled_kernel(int64_t user_ns, int64_t kernel_ns)
{
	const struct phase phases[] = {
		{ .sched_state = SCHED_STATE_ON_CPU, .ns = user_ns, .stack = WORK },
		{ .sched_state = SCHED_STATE_ON_CPU, .ns = kernel_ns, .stack = IN_KERNEL },
		{ .sched_state = SCHED_STATE_PREEMPTED, .ns = user_ns + kernel_ns },
		{ 0 },
	};
	double user_share = (double)user_ns / (double)(user_ns + kernel_ns);
	struct thread_model m;

	begin(&m, 1, PERIOD_NS, 1);
	m.rate.kernel_is_unsampled = true;
	repeat(&m, phases, 600);
	assert_share(&m, STATE_RUNNING, WORK, 50 * user_share);
	assert_float_equal(100.0 * periods_of(&m, STATE_RUNNABLE, WORK) * PERIOD_NS / m.now_ns,
			   50 * user_share, 3);
	timeline_deinit(&m.timeline);
}

static void a_stack_stands_in_no_more_often_than_it_is_sampled(void **state)
{
	check_unsampled_kernel(30 * NS_PER_US, 3 * NS_PER_MS);
	check_unsampled_kernel(1100 * NS_PER_US, 1200 * NS_PER_US);
	check_unsampled_kernel(3 * NS_PER_MS, 10 * NS_PER_US);
}

/* Stays of random length on a CPU whose clock ticks for all threads. Returns its periods there. */
static uint64_t live_by_shared_clock(int64_t life_ns, int64_t stay_ns, int cpu_percent,
				     unsigned seed, uint64_t *all_periods, int64_t *cpu_ns)
{
	const struct stack_state running = { .stack = WORK, .state = STATE_RUNNING };
	struct thread_model m;
	int64_t tick_ns = rand_r(&seed) % PERIOD_NS;

	begin(&m, 1, PERIOD_NS, seed);
	m.rate.has_shared_clocks = true;
	while (m.now_ns < life_ns) {
		bool is_on_cpu = rand_r(&seed) % 100 < cpu_percent;
		int64_t ns = MIN(stay_ns / 2 + rand_r(&seed) % stay_ns, life_ns - m.now_ns);

		timeline_add_switch(&m.timeline, m.now_ns, 0,
				    is_on_cpu ? SCHED_STATE_ON_CPU : SCHED_STATE_ASLEEP);
		for (m.now_ns += ns; tick_ns < m.now_ns; tick_ns += PERIOD_NS)
			if (is_on_cpu)
				timeline_add_sample(&m.timeline, tick_ns, 0, &running);
		*cpu_ns += is_on_cpu ? ns : 0;
	}
	finish(&m);

	uint64_t periods = periods_of(&m, STATE_RUNNING, ANY_STACK);

	*all_periods += periods_of(&m, 0, ANY_STACK);
	timeline_deinit(&m.timeline);
	return periods;
}

static void shared_clocks_count_no_life_twice(void **state)
{
	static const int64_t lives_ms[] = { 6, 30, 100, 330, 1000 };
	static const int cpu_percents[] = { 5, 50, 95, 100 };

	for (size_t i = 0; i < ARRAY_LEN(lives_ms) * ARRAY_LEN(cpu_percents); i++) {
		int64_t life_ns = lives_ms[i / ARRAY_LEN(cpu_percents)] * NS_PER_MS, cpu_ns = 0;
		int cpu_percent = cpu_percents[i % ARRAY_LEN(cpu_percents)];
		int64_t wall_ns = 0;
		uint64_t running = 0, all = 0;

		for (unsigned seed = 1; wall_ns < 300 * NS_PER_S; seed++, wall_ns += life_ns)
			running += live_by_shared_clock(life_ns, 2 * NS_PER_MS, cpu_percent,
							seed * 2654435761U, &all, &cpu_ns);
		assert_float_equal(100.0 * running * PERIOD_NS / wall_ns, 100.0 * cpu_ns / wall_ns,
				   2);
		assert_float_equal(100.0 * all * PERIOD_NS / wall_ns, 100, 3);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shares_hold_for_slow_and_fast_rhythms),
		cmocka_unit_test(shares_hold_when_steps_are_late),
		cmocka_unit_test(shares_hold_at_a_lowered_rate),
		cmocka_unit_test(a_brief_sleep_is_not_credited_to_a_long_one),
		cmocka_unit_test(a_long_sleep_is_one_span_with_its_own_stack),
		cmocka_unit_test(a_preempted_thread_has_an_earlier_stack),
		cmocka_unit_test(a_stack_stands_in_no_more_often_than_it_is_sampled),
		cmocka_unit_test(threads_too_brief_for_a_sample_still_count),
		cmocka_unit_test(shared_clocks_count_no_life_twice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
