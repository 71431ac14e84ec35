/*
 * moved_code anonymous|memfd|altered
 *
 * Moves its own code out of its file, as programs do to put it on huge pages. With "altered" the
 * copy differs from the file. One thread then sleeps, and one spins.
 */
#include <inttypes.h>
#include <sys/mman.h>

#include "tests/targets/target.h"

FRAME static void await_order(void)
{
	sleep_forever();
}

FRAME static void *grind(void *unused)
{
	for (;;)
		NO_TAIL_CALL();
	return NULL;
}

static void find_code(uintptr_t *start, uintptr_t *end)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512], *rest;

	do {
		CHECK(fgets(line, sizeof(line), maps));
		*start = strtoumax(line, &rest, 16);
		*end = strtoumax(rest + 1, NULL, 16);
	} while (*end <= (uintptr_t)grind);
	fclose(maps);
}

int main(int argc, char **argv)
{
	uintptr_t start, end;

	CHECK(argc == 2);
	target_init();
	find_code(&start, &end);

	size_t len = end - start;
	int fd = strcmp(argv[1], "memfd") == 0 ? memfd_create("text", 0) : -1;

	CHECK(fd < 0 || ftruncate(fd, (off_t)len) == 0);

	char *copy = mmap(NULL, len, PROT_READ | PROT_WRITE,
			  fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

	CHECK(copy != MAP_FAILED);
	memcpy(copy, (void *)start, len);
	copy[0] = (char)(copy[0] + (strcmp(argv[1], "altered") == 0)); /* it is never run again */
	CHECK(mprotect(copy, len, PROT_READ | PROT_EXEC) == 0);
	CHECK(mremap(copy, len, len, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)start) != MAP_FAILED);
	start_thread("grinder", grind, NULL);
	announce("ready");
	await_order();
	NO_TAIL_CALL();
}
