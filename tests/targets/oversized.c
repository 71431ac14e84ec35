/*
 * usage: oversized threads|depth COUNT
 *
 *   threads  that many sleep beside the first
 *   depth    a thread that sleeps and one that spins are each that deep in a recursion
 */
#include <stdatomic.h>

#include "tests/targets/target.h"

enum { SMALL_STACK = 1 << 17 };

static atomic_long arrived;
static long count;

FRAME static void *stand_in_crowd(void *unused)
{
	arrived++;
	sleep_forever();
	return NULL;
}

FRAME static void descend(long depth, const volatile bool *spins)
{
	char frame[200] = "";

	if (depth > 1) {
		descend(depth - 1, spins);
	} else {
		arrived++;
		while (*spins)
			continue;
		poll(NULL, 0, -1);
	}
	KEEP(frame);
}

static void *dive(void *spins)
{
	descend(count, spins);
	return NULL;
}

int main(int argc, char **argv)
{
	static bool no, yes = true;
	pthread_attr_t small;

	CHECK(argc == 3);
	target_init();
	count = strtol(argv[2], NULL, 10);

	bool is_crowd = strcmp(argv[1], "threads") == 0;

	pthread_attr_init(&small);
	CHECK(pthread_attr_setstacksize(&small, SMALL_STACK) == 0);
	for (long i = 0; is_crowd && i < count; i++)
		CHECK(pthread_create(&(pthread_t){ 0 }, &small, stand_in_crowd, NULL) == 0);
	if (!is_crowd) {
		start_thread("asleep", dive, &no);
		start_thread("running", dive, &yes);
	}
	while (arrived < (is_crowd ? count : 2))
		doze();
	announce("ready");
	sleep_forever();
}
