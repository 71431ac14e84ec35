/* How the service spaces its steps by what they cost. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "cmd/serve/cpu_budget.h"

/* Returns the delay after so many more seconds at that share of a core. */
static int64_t spend(struct cpu_budget *cpu_budget, int seconds, double percent)
{
	int64_t now_ns = cpu_budget->since_ns, cpu_ns = cpu_budget->cpu_since_ns;

	while (seconds--)
		cpu_budget_update(cpu_budget, now_ns += NS_PER_S,
				  cpu_ns += (int64_t)(percent / 100 * NS_PER_S));
	return cpu_budget->delay_ns;
}

static void steps_are_late_only_while_they_cost_too_much(void **state)
{
	struct cpu_budget cpu_budget;

	cpu_budget_init(&cpu_budget, 19, 0, 0);
	assert_int_equal(spend(&cpu_budget, 60, 0.6), 0);
	assert_int_equal(spend(&cpu_budget, 60, 0.8), 2 * (NS_PER_S / 19));
	assert_int_equal(spend(&cpu_budget, 60, 0.6), 2 * (NS_PER_S / 19));
	assert_int_equal(spend(&cpu_budget, 10, 0.4), 0);
}

static void the_share_and_the_delay_follow_the_rate(void **state)
{
	struct cpu_budget cpu_budget;

	cpu_budget_init(&cpu_budget, 200, 0, 0);
	assert_int_equal(spend(&cpu_budget, 60, 6), 0);
	assert_int_equal(spend(&cpu_budget, 60, 9), 10 * NS_PER_MS);
	cpu_budget_init(&cpu_budget, 1, 0, 0);
	assert_int_equal(spend(&cpu_budget, 60, 9), 110 * NS_PER_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(steps_are_late_only_while_they_cost_too_much),
		cmocka_unit_test(the_share_and_the_delay_follow_the_rate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
