/*
 * usage: long_winded THREADS
 *
 * That many threads sleep, each in a stack whose function names add up to 2 MiB.
 */
#include <stdatomic.h>

#include "tests/targets/target.h"

#define TIMES_8(text) text text text text text text text text

enum { DEPTH = 512 };

static atomic_long arrived;

/* 4 KiB. */
static void descend(long depth) __asm__(TIMES_8(TIMES_8(TIMES_8("verbose_"))));

FRAME static void descend(long depth)
{
	if (depth > 1) {
		descend(depth - 1);
	} else {
		arrived++;
		poll(NULL, 0, -1);
	}
	NO_TAIL_CALL();
}

static void *dive(void *unused)
{
	descend(DEPTH);
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	target_init();

	long count = strtol(argv[1], NULL, 10);

	for (long i = 0; i < count; i++)
		start_thread("talker", dive, NULL);
	while (arrived < count)
		doze();
	announce("ready");
	sleep_forever();
}
