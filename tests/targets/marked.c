/*
 * Puts the name of its own file wherever a profiler might pick it up: on its stack, in the names of
 * threads that come and go, and in new mappings of code. It announces each round of that.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>

#include "tests/targets/target.h"

FRAME static void *spin_with_mark(void *unused)
{
	char mark[64];
	struct timespec spent = { 0 };

	snprintf(mark, sizeof(mark), "%s on the stack", program_invocation_short_name);
	while (spent.tv_nsec < 20000000) {
		__asm__ volatile("" : : "r"(mark) : "memory");
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
	}
	return NULL;
}

int main(void)
{
	int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	target_init();
	announce("ready");
	for (;;) {
		void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
		pthread_t thread;

		CHECK(code != MAP_FAILED && munmap(code, 1) == 0);
		CHECK(prctl(PR_SET_NAME, program_invocation_short_name) == 0);
		CHECK(pthread_create(&thread, NULL, spin_with_mark, NULL) == 0);
		CHECK(pthread_join(thread, NULL) == 0);
		announce("round");
	}
}
