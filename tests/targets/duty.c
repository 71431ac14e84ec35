/*
 * duty THREADS ROUNDS [MICROSECONDS]: each thread works in heavy() for 3 units of CPU time, in
 * light() for 1, then sleeps in rest() for 4 and in nap() for 2. It prints what its own clocks
 * measured, in microseconds, as lines of NAME VALUE. With 0 rounds it goes on for ever.
 */
#include <stdatomic.h>
#include <time.h>

#include "tests/targets/target.h"

#define MAX_THREADS 1024

enum { HEAVY, LIGHT, REST, NAP, PARTS };

static const char *const part_names[] = { "heavy", "light", "rest", "nap" };
static atomic_long wall_ns[PARTS], cpu_ns[PARTS], run_delay_ns, start_delay_ns;
static long rounds, unit_ns = 1000000;

static INLINED long now_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static INLINED void burn(long ns)
{
	for (long end = now_ns(CLOCK_THREAD_CPUTIME_ID) + ns;
	     now_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 20000; i++)
			NO_TAIL_CALL();
}

static INLINED void sleep_for(long ns)
{
	CHECK(nanosleep(&(struct timespec){ ns / 1000000000, ns % 1000000000 }, NULL) == 0);
}

static FRAME void heavy(void)
{
	burn(3 * unit_ns);
}

static FRAME void light(void)
{
	burn(unit_ns);
}

static FRAME void rest(void)
{
	sleep_for(4 * unit_ns);
}

static FRAME void nap(void)
{
	sleep_for(2 * unit_ns);
}

static long own_run_delay(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	char line[96];

	CHECK(file && fgets(line, sizeof(line), file));
	fclose(file);
	return atol(strchr(line, ' '));
}

static FRAME void *work(void *unused)
{
	static void (*const parts[])(void) = { heavy, light, rest, nap };

	prctl(PR_SET_NAME, "worker");

	long delay_ns = own_run_delay();

	start_delay_ns += delay_ns;
	run_delay_ns -= delay_ns;
	for (long i = 0; !rounds || i < rounds * PARTS; i++) {
		long wall = now_ns(CLOCK_MONOTONIC), cpu = now_ns(CLOCK_THREAD_CPUTIME_ID);

		parts[i % PARTS]();
		cpu_ns[i % PARTS] += now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
		wall_ns[i % PARTS] += now_ns(CLOCK_MONOTONIC) - wall;
	}
	run_delay_ns += own_run_delay();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];

	CHECK(argc >= 3 && atol(argv[1]) <= MAX_THREADS);

	long count = atol(argv[1]);

	rounds = atol(argv[2]);
	if (argc > 3)
		unit_ns = atol(argv[3]) * 1000;
	target_init();
	for (long i = 0; i < count; i++)
		threads[i] = start_thread("worker", work, NULL);
	announce("ready");
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	for (int part = 0; part < PARTS; part++)
		printf("wall_%s %ld\ncpu_%s %ld\n", part_names[part], wall_ns[part] / 1000,
		       part_names[part], cpu_ns[part] / 1000);
	printf("run_delay %ld\nstart_delay %ld\n", run_delay_ns / 1000, start_delay_ns / 1000);
	return 0;
}
