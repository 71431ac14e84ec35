/* Each of its threads alternates between two brief sleeps, in different system calls. */
#include <sys/select.h>

#include "tests/targets/target.h"

FRAME static void in_nanosleep(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 50000 }, NULL);
	NO_TAIL_CALL();
}

FRAME static void in_select(void)
{
	select(0, NULL, NULL, NULL, &(struct timeval){ .tv_usec = 50 });
	NO_TAIL_CALL();
}

static void *alternate(void *unused)
{
	for (;;) {
		in_nanosleep();
		in_select();
	}
	return NULL;
}

int main(void)
{
	target_init();
	start_thread("sleeper", alternate, NULL);
	start_thread("sleeper", alternate, NULL);
	announce("ready");
	sleep_forever();
}
