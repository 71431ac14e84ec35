/* ping_pong [SLEEPERS]: two threads wake each other through pipes, and the others sleep. */
#include "tests/targets/target.h"

static int there[2], back[2];

static void pass(int from, int to)
{
	for (char ball;;)
		CHECK(read(from, &ball, 1) == 1 && write(to, &ball, 1) == 1);
}

static void *answer(void *unused)
{
	pass(there[0], back[1]);
	return NULL;
}

static void *stay_asleep(void *unused)
{
	sleep_forever();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_attr_t small;
	pthread_t thread;

	target_init();
	CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 256 << 10) == 0);
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
		CHECK(pthread_create(&thread, &small, stay_asleep, NULL) == 0);
	CHECK(pipe(there) == 0 && pipe(back) == 0 && write(there[1], "o", 1) == 1);
	start_thread("answerer", answer, NULL);
	announce("ready");
	pass(back[0], there[1]);
}
