#include "cmd/serve/cpu_budget.h"

#include "base/clock.h"

/* At 19 Hz this is 0.7% of a core. Whoever asks for a higher rate means to pay for it. */
#define CPU_A_PERIOD_NS (370 * NS_PER_US)
#define JUDGED_TIME_NS (2 * NS_PER_S)
/* The rings hold at least four steps. */
#define MOST_PERIODS 2
#define LONGEST_DELAY_NS (110 * NS_PER_MS)
#define LEVELS 4

void cpu_budget_init(struct cpu_budget *cpu_budget, uint32_t hz, int64_t now_ns, int64_t cpu_ns)
{
	*cpu_budget = (struct cpu_budget){ .delay_ns = 0,
					   .period_ns = NS_PER_S / hz,
					   .since_ns = now_ns,
					   .cpu_since_ns = cpu_ns };
}

void cpu_budget_update(struct cpu_budget *cpu_budget, int64_t now_ns, int64_t cpu_ns)
{
	if (now_ns - cpu_budget->since_ns < JUDGED_TIME_NS)
		return;

	int64_t allowed_ns =
		(now_ns - cpu_budget->since_ns) / cpu_budget->period_ns * CPU_A_PERIOD_NS;
	int64_t spent_ns = cpu_ns - cpu_budget->cpu_since_ns;
	int64_t longest_ns = MIN(MOST_PERIODS * cpu_budget->period_ns, LONGEST_DELAY_NS);

	if (spent_ns > allowed_ns)
		cpu_budget->delay_ns = MIN(cpu_budget->delay_ns + longest_ns / LEVELS, longest_ns);
	else if (spent_ns < allowed_ns * 3 / 4)
		cpu_budget->delay_ns = MAX(cpu_budget->delay_ns - longest_ns / LEVELS, 0);
	cpu_budget->since_ns = now_ns;
	cpu_budget->cpu_since_ns = cpu_ns;
}
