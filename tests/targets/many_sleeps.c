/*
 * many_sleeps N: N threads named "still" sleep in epoll_wait(), which a stop would break, below a
 * frame that only the frame pointer leads out of. Four named "restless" go from one brief sleep to
 * another, so that registers and a stack from different moments do not fit.
 */
#include <alloca.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "tests/targets/target.h"

static atomic_int arrived;
static int empty_epoll;

FRAME static void in_grown_frame(size_t size)
{
	struct epoll_event *events = alloca(size);

	arrived++;
	for (;;)
		if (epoll_wait(empty_epoll, events, 1, -1) < 0)
			announce("interrupted");
}

static void (*volatile by_pointer)(size_t) = in_grown_frame;

FRAME static void *stay(void *unused)
{
	by_pointer(100);
	NO_TAIL_CALL();
	return NULL;
}

FRAME static void in_nanosleep(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 500000 }, NULL);
	NO_TAIL_CALL();
}

FRAME static void in_select(void)
{
	select(0, NULL, NULL, NULL, &(struct timeval){ .tv_usec = 500 });
	NO_TAIL_CALL();
}

FRAME static void *alternate(void *unused)
{
	for (;;) {
		in_nanosleep();
		in_select();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);

	int count = (int)strtol(argv[1], NULL, 10);

	target_init();
	CHECK((empty_epoll = epoll_create1(0)) >= 0);
	for (int i = 0; i < count; i++)
		start_thread("still", stay, NULL);
	for (int i = 0; i < 4; i++)
		start_thread("restless", alternate, NULL);
	while (arrived < count)
		doze();
	announce("ready");
	sleep_forever();
}
