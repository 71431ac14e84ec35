/* Runs through much of the C library, the PLT and the vDSO, in one thread, and exits. */
#include <alloca.h>
#include <time.h>

#include "tests/targets/target.h"

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

FRAME static size_t sort_numbers(size_t count)
{
	char(*texts)[32] = alloca(count * sizeof(*texts));
	struct timespec now;

	for (size_t i = 0; i < count; i++) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		snprintf(texts[i], sizeof(*texts), "%zx %.2f", i * 37 % 11, (double)i / 3);
	}
	qsort(texts, count, sizeof(*texts), compare);
	return strtoul(texts[0], NULL, 16);
}

int main(int argc, char **argv)
{
	raise(SIGURG); /* step_check begins here */

	char *copy = strdup(argv[0]);

	KEEP(copy);
	free(copy);
	_exit((int)sort_numbers(argc + 1));
}
