/*
 * One thread signals itself without a pause, so that a tracer often finds a signal on its way. It
 * does so below a large frame, which makes a stop last long enough to be hit. SIGUSR1 ends the
 * loop, and the program announces "sent N lost M".
 */
#include <stdatomic.h>

#include "tests/targets/target.h"

enum { LARGE_FRAME = 1 << 20 };

static atomic_long received;
static atomic_bool finished;

static void take_signal(int number)
{
	if (number == SIGUSR1)
		finished = true;
	else
		received++;
}

int main(void)
{
	struct sigaction action = { .sa_handler = take_signal };
	char frame[LARGE_FRAME] = "";
	pid_t self = getpid();
	long sent = 0;

	target_init();
	CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGRTMIN, &action, NULL) == 0);
	announce("ready");
	for (; !finished; sent++)
		CHECK(kill(self, SIGRTMIN) == 0);
	KEEP(frame);
	printf("sent %ld lost %ld\n", sent, sent - received);
	return 0;
}
