/* Waits that were only added up, shared among the stacks of those that were sampled. */
#include "capture/bpf/locks/apportion.h"
#include "tests/unit/recorder.h"

static void add_sample(struct apportioner *a, uint32_t stack, int64_t duration_ns,
		       int64_t unsampled_ns)
{
	apportioner_add_sample(a, &(struct sampled_wait){ { .at.stack_plus_one = stack,
							    .duration_ns = duration_ns },
							  unsampled_ns });
}

/* Adds the parts to `by_stack`. */
static void share_out(struct apportioner *a, uint64_t count, int64_t total_ns,
		      struct event by_stack[4])
{
	struct event sum = { .count = count, .duration_ns = total_ns }, part;

	while (apportioner_take(a, &sum, &part)) {
		by_stack[part.at.stack_plus_one].count += part.count;
		by_stack[part.at.stack_plus_one].duration_ns += part.duration_ns;
	}
}

static void time_follows_the_samples_and_adds_up(void **state)
{
	CLEANUP(apportioner_deinit) struct apportioner a = { 0 };
	struct event by_stack[4] = { 0 };

	add_sample(&a, 3, 90000, 0);
	for (int i = 0; i < 40; i++)
		add_sample(&a, i % 4 ? 2 : 1, i % 4 ? 1000 : 10, 5000);
	add_sample(&a, 3, 90000, 0);
	apportioner_begin(&a, 4000003);
	share_out(&a, 100000, 1000003, by_stack);
	share_out(&a, 3000, 3000000, by_stack);
	assert_int_equal(by_stack[1].count + by_stack[2].count, 103000);
	assert_int_equal(by_stack[1].duration_ns + by_stack[2].duration_ns, 4000003);
	assert_in_range(by_stack[1].duration_ns, 990000, 1010000);
	assert_in_range(by_stack[1].count, 99000, 100100);
}

static void old_samples_serve_until_new_ones_come(void **state)
{
	CLEANUP(apportioner_deinit) struct apportioner a = { 0 };
	struct event by_stack[4] = { 0 };

	add_sample(&a, 1, 10, 5);
	for (int epoch = 0; epoch < 3; epoch++) {
		if (epoch == 2)
			add_sample(&a, 2, 10, 5);
		apportioner_begin(&a, 70);
		share_out(&a, 7, 70, by_stack);
	}
	assert_int_equal(by_stack[1].count, 14);
	assert_int_equal(by_stack[2].count, 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_follows_the_samples_and_adds_up),
		cmocka_unit_test(old_samples_serve_until_new_ones_come),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
