#include "cmd/interrupt.h"

#include <signal.h>

#include "base/clock.h"

/* timeout(1) signals its child and then the whole group, and both mean one request. */
#define ECHO_NS (200 * NS_PER_MS)

static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
static volatile sig_atomic_t arrived;

static void note_arrival(int number)
{
	static int64_t first_ns;

	if (!arrived) {
		first_ns = monotonic_ns();
		arrived = 1;
	} else if (monotonic_ns() - first_ns > ECHO_NS) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

void interrupt_catch(void)
{
	struct sigaction action = { .sa_handler = note_arrival, .sa_flags = SA_RESTART };

	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < ARRAY_LEN(signals); i++) {
		struct sigaction old;

		sigaction(signals[i], NULL, &old);
		if (signals[i] != SIGHUP || old.sa_handler != SIG_IGN) /* as under nohup */
			sigaction(signals[i], &action, NULL);
	}
}

bool interrupt_arrived(void)
{
	return arrived;
}
