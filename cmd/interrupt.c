#include "cmd/interrupt.h"

#include <poll.h>
#include <signal.h>

#include "base/clock.h"

static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
static volatile sig_atomic_t arrived;

static void note_arrival(int signal)
{
	arrived = 1;
}

void interrupt_catch(void)
{
	struct sigaction action = { .sa_handler = note_arrival,
				    .sa_flags = SA_RESETHAND | SA_RESTART };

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

bool interrupt_sleep(int64_t ns)
{
	int64_t end = monotonic_ns() + ns;
	sigset_t blocked, usual;

	/* Blocked except inside ppoll(), so that none slips in between the check and the sleep. */
	sigemptyset(&blocked);
	for (size_t i = 0; i < ARRAY_LEN(signals); i++)
		sigaddset(&blocked, signals[i]);
	sigprocmask(SIG_BLOCK, &blocked, &usual);
	for (; !arrived && ns > 0; ns = end - monotonic_ns()) {
		struct timespec timeout = timespec_from_ns(ns);

		ppoll(NULL, 0, &timeout, &usual);
	}
	sigprocmask(SIG_SETMASK, &usual, NULL);
	return !arrived;
}
