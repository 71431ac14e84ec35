#include "cmd/serve/thrift.h"

#include "base/clock.h"

/* At 19 Hz this is 0.7% of a core. Whoever asks for a higher rate means to pay for it. */
#define CPU_A_PERIOD_NS (370 * NS_PER_US)
#define JUDGED_TIME_NS (2 * NS_PER_S)
/* The rings hold at least four steps. */
#define MOST_PERIODS 2
#define LONGEST_DELAY_NS (110 * NS_PER_MS)
#define LEVELS 4

void thrift_init(struct thrift *thrift, uint32_t hz, int64_t now_ns, int64_t cpu_ns)
{
	*thrift = (struct thrift){ 0, NS_PER_S / hz, now_ns, cpu_ns };
}

void thrift_update(struct thrift *thrift, int64_t now_ns, int64_t cpu_ns)
{
	if (now_ns - thrift->since_ns < JUDGED_TIME_NS)
		return;

	int64_t allowed_ns = (now_ns - thrift->since_ns) / thrift->period_ns * CPU_A_PERIOD_NS;
	int64_t spent_ns = cpu_ns - thrift->cpu_since_ns;
	int64_t longest_ns = MIN(MOST_PERIODS * thrift->period_ns, LONGEST_DELAY_NS);

	if (spent_ns > allowed_ns)
		thrift->delay_ns = MIN(thrift->delay_ns + longest_ns / LEVELS, longest_ns);
	else if (spent_ns < allowed_ns * 3 / 4)
		thrift->delay_ns = MAX(thrift->delay_ns - longest_ns / LEVELS, 0);
	thrift->since_ns = now_ns;
	thrift->cpu_since_ns = cpu_ns;
}
