/* Makes large calls that return in full unless a stop cuts them, and announces "short" if not. */
#include <sys/random.h>

#include "tests/targets/target.h"

static int ends[2];

static void *write_pipe(void *unused)
{
	static char bytes[256 << 10];

	for (;; doze())
		if (write(ends[1], bytes, sizeof(bytes)) != sizeof(bytes))
			announce("short");
	return NULL;
}

static void *drain_pipe(void *unused)
{
	static char bytes[64 << 10];

	while (read(ends[0], bytes, sizeof(bytes)) > 0)
		;
	return NULL;
}

FRAME static void *draw_random(void *unused)
{
	static char bytes[4 << 20];

	for (;;)
		if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
			announce("short");
	return NULL;
}

int main(void)
{
	target_init();
	CHECK(pipe(ends) == 0);
	start_thread("writer", write_pipe, NULL);
	start_thread("reader", drain_pipe, NULL);
	start_thread("random", draw_random, NULL);
	announce("ready");
	sleep_forever();
}
