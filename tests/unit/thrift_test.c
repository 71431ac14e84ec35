/* How the service spaces its steps by what they cost. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "cmd/serve/thrift.h"

/* Returns the delay after so many more seconds at that share of a core. */
static int64_t spend(struct thrift *thrift, int seconds, double percent)
{
	int64_t now_ns = thrift->since_ns, cpu_ns = thrift->cpu_since_ns;

	while (seconds--)
		thrift_update(thrift, now_ns += NS_PER_S,
			      cpu_ns += (int64_t)(percent / 100 * NS_PER_S));
	return thrift->delay_ns;
}

static void steps_are_late_only_while_they_cost_too_much(void **state)
{
	struct thrift thrift;

	thrift_init(&thrift, 19, 0, 0);
	assert_int_equal(spend(&thrift, 60, 0.6), 0);
	assert_int_equal(spend(&thrift, 60, 0.8), 2 * (NS_PER_S / 19));
	assert_int_equal(spend(&thrift, 60, 0.6), 2 * (NS_PER_S / 19));
	assert_int_equal(spend(&thrift, 10, 0.4), 0);
}

static void the_share_and_the_delay_follow_the_rate(void **state)
{
	struct thrift thrift;

	thrift_init(&thrift, 200, 0, 0);
	assert_int_equal(spend(&thrift, 60, 6), 0);
	assert_int_equal(spend(&thrift, 60, 9), 10 * NS_PER_MS);
	thrift_init(&thrift, 1, 0, 0);
	assert_int_equal(spend(&thrift, 60, 9), 110 * NS_PER_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(steps_are_late_only_while_they_cost_too_much),
		cmocka_unit_test(the_share_and_the_delay_follow_the_rate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
