/*
 * usage: traced [wait] SCENE [COUNT [LIBRARY]]
 *
 * Functions that end in every way there is. With `wait`, the scene is played at each SIGUSR1.
 */
#define _SDT_HAS_SEMAPHORES 1

#include <dlfcn.h>
#include <setjmp.h>
#include <stdexcept>
#include <sys/sdt.h>
#include <sys/wait.h>

#include "tests/targets/traced.h"

#define SEMAPHORE(name)                                                                            \
	volatile unsigned short traced_##name##_semaphore __attribute__((section(".probes")))

SEMAPHORE(tick);
SEMAPHORE(job__begin);
SEMAPHORE(job__end);

#define NAP_US 20000

volatile long sink;
static jmp_buf back;

namespace shop
{
TRACED void order(int id, const char *item)
{
	sink = id;
	KEEP(item);
}

TRACED void order(char *item)
{
	KEEP(item);
}

TRACED void order(char **items)
{
	KEEP(items);
}
} // namespace shop

struct request {
	long id;
	const char *text;
};

TRACED void many(long a, int b, long c, const request *d, const char *e, long f, long g, long h,
		 long i)
{
	sink = a + b + c + f + g + h + i;
	KEEP(d);
	KEEP(e);
}

TRACED void nap(long microseconds)
{
	usleep(microseconds);
	NO_TAIL_CALL();
}

TRACED void thrower(long i)
{
	if (i % 2)
		throw std::runtime_error("odd");
}

TRACED void passes_exception(long i)
{
	thrower(i);
	NO_TAIL_CALL();
}

/* GCC moves the handler to a cold part. */
TRACED long catches(long i)
{
	try {
		passes_exception(i);
	} catch (const std::exception &) {
		nap(NAP_US);
		return 1;
	}
	return 0;
}

TRACED void jumper(long i)
{
	if (i % 2)
		longjmp(back, 1);
}

TRACED long recurse(long depth)
{
	if (depth)
		sink = recurse(depth - 1);
	NO_TAIL_CALL();
	return depth;
}

TRACED void tail_to_own(long microseconds)
{
	nap(microseconds);
}

TRACED void tail_to_library(long microseconds)
{
	usleep(microseconds);
}

TRACED void tail_by_pointer(void (*function)(long), long microseconds)
{
	function(microseconds);
}

TRACED bool is_odd(long n);

TRACED bool is_even(long n)
{
	return !n || is_odd(n - 1);
}

TRACED bool is_odd(long n)
{
	return n && is_even(n - 1);
}

/* Its first instruction is the head of a loop. */
TRACED void count_down(volatile long *n)
{
	while (--*n)
		;
}

/* A jump table, in a function without a frame. */
TRACED void choose(long i)
{
	switch (i % 6) {
	case 0:
		sink += 3;
		break;
	case 1:
		sink *= 5;
		break;
	case 2:
		sink ^= 7;
		break;
	case 3:
		sink <<= 1;
		break;
	case 4:
		sink |= 9;
		break;
	default:
		sink = 0;
	}
}

TRACED void job(long i)
{
	if (traced_tick_semaphore)
		STAP_PROBE3(traced, tick, i, (short)-i, "a constant");
	STAP_PROBE1(traced, job__begin, i);
	jumper(i % 4 == 3);
	nap(NAP_US);
	STAP_PROBE(traced, job__end);
}

/* No other byte of its pages is ever read. */
alignas(1 << 17) static const char untouched[1 << 17] = "never touched";

static void play_once(const char *scene, long i, const char *library)
{
	auto is = [scene](const char *name) { return strcmp(scene, name) == 0; };
	char item[] = "tea \"\033[1m\"", *items[] = { item };

	if (is("arguments")) {
		const request r = { 7, "inside" };

		shop::order(-i, item);
		shop::order(item);
		shop::order(items);
		many(i, -2, 255, &r, i ? nullptr : untouched, 5, 6, 7, 8);
	} else if (is("naps")) {
		nap(i == 2 ? 50 * NAP_US : 0);
	} else if (is("exceptions")) {
		CHECK(catches(i) == i % 2);
	} else if (is("jumps")) {
		if (!setjmp(back))
			jumper(i);
		nap(NAP_US);
	} else if (is("recursion")) {
		CHECK(recurse(i) == i);
	} else if (is("tails")) {
		tail_to_own(NAP_US);
		tail_to_library(NAP_US);
		tail_by_pointer(nap, NAP_US);
		CHECK(is_even(4));
	} else if (is("loops")) {
		volatile long n = 5;

		count_down(&n);
		choose(i);
	} else if (is("jobs")) {
		if (!setjmp(back))
			job(i);
	} else if (is("stuck")) {
		announce("stuck");
		nap(1000L * 1000 * 1000);
	} else if (is("deep")) {
		CHECK(recurse(1099) == 1099);
	} else if (is("fork")) {
		if (!fork()) {
			nap(0);
			_exit(0);
		}
		wait(nullptr);
	} else {
		CHECK(is("plugin") && dlopen(library, RTLD_NOW));
	}
}

static void play(int argc, char **argv)
{
	for (long i = 0; i < (argc > 1 ? atol(argv[1]) : 1); i++)
		play_once(argv[0], i, argv[argc - 1]);
	announce("unharmed");
}

int main(int argc, char **argv)
{
	sigset_t go;
	int number;

	target_init();
	if (strcmp(argv[1], "wait") != 0) {
		play(argc - 1, argv + 1);
		return 0;
	}
	sigemptyset(&go);
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, nullptr);
	announce("ready");
	while (sigwait(&go, &number) == 0)
		play(argc - 2, argv + 2);
}
