/*
 * usage: call_loop SHAPE COUNT
 *
 * Calls one function COUNT times at each SIGUSR1, and prints the nanoseconds of CPU for each call.
 */
#include <sys/sdt.h>
#include <time.h>

#include "tests/targets/traced.h"

static volatile long sink;

static TRACED long inner(long value)
{
	return value + sink;
}

/* Like a server's large functions: it saves registers, and has the stack protector's check. */
static TRACED long guarded(long value)
{
	char buffer[16];

	KEEP(buffer);
	return inner(value) + value;
}

/* The kernel must single-step its first instruction. */
static TRACED long tests_first(long value)
{
	return value < 0 ? 0 : inner(value) + value;
}

/* Only instructions that the kernel must single-step lie between its last call and its return. */
static TRACED long ends_in_call(long value)
{
	return inner(value) + value;
}

static TRACED long fires_usdt(long value)
{
	STAP_PROBE1(call_loop, begin, value);
	STAP_PROBE(call_loop, end);
	return value;
}

static const struct {
	const char *name;
	long (*call)(long);
} shapes[] = {
	{ "inner", inner },
	{ "guarded", guarded },
	{ "tests_first", tests_first },
	{ "ends_in_call", ends_in_call },
	{ "fires_usdt", fires_usdt },
};

static double cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);

	size_t shape = 0;

	while (strcmp(argv[1], shapes[shape].name) != 0)
		CHECK(++shape < sizeof(shapes) / sizeof(*shapes));

	long count = atol(argv[2]);
	sigset_t go;

	target_init();
	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	announce("ready");
	for (int round = 1; sigwaitinfo(&go, NULL) > 0; round++) {
		double start = cpu_ns();

		for (long i = 0; i < count; i++)
			CHECK(shapes[shape].call(i) >= i);
		dprintf(STDOUT_FILENO, "round %d %.0f\n", round,
			(cpu_ns() - start) / (double)count);
	}
}
