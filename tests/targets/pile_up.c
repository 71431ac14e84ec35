/* Five threads that pile up at a gate on SIGUSR1, and go back to rest on SIGUSR2. */
#include <semaphore.h>

#include "tests/targets/target.h"

enum { THREADS = 5 };

static sem_t work, gate;

FRAME static void rest(void)
{
	sem_wait(&work);
	NO_TAIL_CALL();
}

FRAME static void wait_at_gate(void)
{
	sem_wait(&gate);
	NO_TAIL_CALL();
}

static void *take_turns(void *unused)
{
	for (;;) {
		rest();
		wait_at_gate();
	}
	return NULL;
}

int main(void)
{
	sigset_t signals;
	int number;

	target_init();
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGUSR2);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	sem_init(&work, 0, 0);
	sem_init(&gate, 0, 0);
	for (int i = 0; i < THREADS; i++)
		start_thread("worker", take_turns, NULL);
	announce("ready");
	while (sigwait(&signals, &number) == 0)
		for (int i = 0; i < THREADS; i++)
			sem_post(number == SIGUSR1 ? &work : &gate);
}
