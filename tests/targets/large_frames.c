/*
 * Two threads spin below frames that one sample of perf does not get past: "sparse" below a buffer
 * whose pages were never touched, and "deep" below more than a sample holds.
 */
#include <stdatomic.h>

#include "tests/targets/target.h"

static atomic_int arrived;

FRAME static void spin(void)
{
	for (arrived++;;)
		NO_TAIL_CALL();
}

FRAME static void *sparse(void *unused)
{
	char bytes[40 << 10];

	KEEP(bytes);
	spin();
	return NULL;
}

FRAME static void *deep(void *unused)
{
	char bytes[100 << 10];

	memset(bytes, 1, sizeof(bytes));
	KEEP(bytes);
	spin();
	return NULL;
}

int main(void)
{
	target_init();
	start_thread("sparse", sparse, NULL);
	start_thread("deep", deep, NULL);
	while (arrived < 2)
		doze();
	announce("ready");
	sleep_forever();
}
