/*
 * Threads that come and go.
 *
 *   threads  creates and joins threads, and announces "alive" now and then
 *   names    starts 500 threads a second, each of which takes names "TID-N" that are all new, and
 *            announces every 20,000th name
 *   exec     a thread other than the first executes the program again and again
 *   leader   the first thread exits, and leaves one that sleeps and one that spins
 */
#include <stdatomic.h>
#include <sys/syscall.h>

#include "tests/targets/target.h"

enum { BATCH = 8, NAMES_A_THREAD = 40, NAMES_AN_ANNOUNCEMENT = 20000 };

static atomic_int arrived;

static void *live_briefly(void *unused)
{
	for (volatile int i = 0; i < 20000; i++)
		continue;
	usleep(50);
	return NULL;
}

static void run_batch(void)
{
	pthread_t threads[BATCH];

	for (int i = 0; i < BATCH; i++)
		CHECK(pthread_create(&threads[i], NULL, live_briefly, NULL) == 0);
	for (int i = 0; i < BATCH; i++)
		pthread_join(threads[i], NULL);
	announce("alive");
}

static void *take_names(void *unused)
{
	static atomic_uint count;
	char name[32];

	for (int i = 0; i < NAMES_A_THREAD; i++) {
		unsigned number = ++count;

		snprintf(name, sizeof(name), "%ld-%u", syscall(SYS_gettid), number);
		CHECK(prctl(PR_SET_NAME, name) == 0);
		if (number % NAMES_AN_ANNOUNCEMENT == 0) {
			snprintf(name, sizeof(name), "named %u", number);
			announce(name);
		}
	}
	usleep(20000);
	return NULL;
}

static _Noreturn void start_named_threads(void)
{
	CHECK(prctl(PR_SET_NAME, "starter") == 0);
	announce("ready");
	for (pthread_t thread;; usleep(2000))
		CHECK(pthread_create(&thread, NULL, take_names, NULL) == 0 &&
		      pthread_detach(thread) == 0);
}

static void *exec_again(void *argv)
{
	run_batch();
	target_init(); /* each thread has a parent-death signal of its own */
	CHECK(execv("/proc/self/exe", argv) == 0);
	return NULL;
}

FRAME static void *orphan_asleep(void *unused)
{
	target_init();
	arrived++;
	sleep_forever();
	return NULL;
}

FRAME static void *orphan_running(void *unused)
{
	arrived++;
	for (;;)
		NO_TAIL_CALL();
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	target_init();
	if (strcmp(argv[1], "threads") == 0) {
		announce("ready");
		for (;;)
			run_batch();
	}
	if (strcmp(argv[1], "names") == 0)
		start_named_threads();
	if (strcmp(argv[1], "exec") == 0) {
		announce("ready");
		CHECK(pthread_create(&(pthread_t){ 0 }, NULL, exec_again, argv) == 0);
		sleep_forever();
	}
	start_thread("asleep", orphan_asleep, NULL);
	start_thread("running", orphan_running, NULL);
	while (arrived < 2)
		doze();
	announce("ready");
	pthread_exit(NULL);
}
