/* usage: call_chain CHAIN...   Parks one thread at the end of each of the named call chains. */
#include <alloca.h>
#include <sys/mman.h>
#include <time.h>

#include "tests/targets/chain.h"

enum { DEPTH = 3000, LARGE_FRAME = 1 << 20, ALTERNATE_STACK = 1 << 16 };

static volatile size_t unknown_size = 200;
static volatile char *forbidden_page;
static __thread void (*in_handler)(void);

FRAME static void sleep_here(void)
{
	AT(SLEEP);
}

FRAME static void spin_here(void)
{
	AT(SPIN);
}

FRAME static void read_the_clock(void)
{
	struct timespec now;

	AT(while ((own_chain->arrived = true)) clock_gettime(CLOCK_MONOTONIC, &now));
}

static INLINED void inner_inlined(void (*end)(void))
{
	AT(end());
}

static INLINED void outer_inlined(void (*end)(void))
{
	AT(inner_inlined(end));
}

FRAME static void middle(void (*end)(void))
{
	AT(outer_inlined(end));
}

FRAME static void with_alloca(void (*end)(void))
{
	char *room = alloca(unknown_size);

	KEEP(room);
	AT(middle(end));
}

/* The size of its frame cannot be read from its code, and no direct call leads to it. */
FRAME static void alloca_by_pointer(void)
{
	char *room = alloca(unknown_size);

	KEEP(room);
	AT(SLEEP);
}

static void (*volatile pointer_to_alloca)(void) = alloca_by_pointer;

FRAME static void recurse(int depth, void (*end)(void))
{
	char room[64];

	KEEP(room);
	AT(depth ? recurse(depth - 1, end) : end());
}

/* Most pages of the frame are never touched. */
FRAME static void with_large_frame(void (*end)(void))
{
	char room[LARGE_FRAME];

	KEEP(room);
	AT(middle(end));
}

FRAME static void on_fault(int number)
{
	note_call("<signal handler called>", 0);
	AT(middle(in_handler));
}

FRAME static void fault(void (*end)(void))
{
	in_handler = end;
	AT(*forbidden_page = 1);
}

FRAME static void fault_on_altstack(void (*end)(void))
{
	stack_t stack = { .ss_sp = malloc(ALTERNATE_STACK), .ss_size = ALTERNATE_STACK };

	CHECK(sigaltstack(&stack, NULL) == 0);
	AT(fault(end));
}

#define CHAIN(name, call)                                                                          \
	FRAME static void *name(void *chain)                                                       \
	{                                                                                          \
		own_chain = chain;                                                                 \
		AT(call);                                                                          \
		return NULL;                                                                       \
	}

CHAIN(asleep, middle(sleep_here))
CHAIN(running, middle(spin_here))
CHAIN(alloca_asleep, with_alloca(sleep_here))
CHAIN(alloca_running, with_alloca(spin_here))
CHAIN(alloca_pointer, pointer_to_alloca())
CHAIN(signal_asleep, fault(sleep_here))
CHAIN(signal_running, fault(spin_here))
CHAIN(alt_asleep, fault_on_altstack(sleep_here))
CHAIN(alt_running, fault_on_altstack(spin_here))
CHAIN(deep_asleep, recurse(DEPTH, sleep_here))
CHAIN(deep_running, recurse(DEPTH, spin_here))
CHAIN(large_asleep, with_large_frame(sleep_here))
CHAIN(large_running, with_large_frame(spin_here))
CHAIN(vdso_running, middle(read_the_clock))

static const struct {
	const char *name;
	void *(*body)(void *);
} chains[] = {
	{ "asleep", asleep },
	{ "running", running },
	{ "alloca_asleep", alloca_asleep },
	{ "alloca_running", alloca_running },
	{ "alloca_pointer", alloca_pointer },
	{ "signal_asleep", signal_asleep },
	{ "signal_running", signal_running },
	{ "alt_asleep", alt_asleep },
	{ "alt_running", alt_running },
	{ "deep_asleep", deep_asleep },
	{ "deep_running", deep_running },
	{ "large_asleep", large_asleep },
	{ "large_running", large_running },
	{ "vdso_running", vdso_running },
};

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_handler = on_fault, .sa_flags = SA_ONSTACK };

	target_init();
	forbidden_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
	for (int i = 1; i < argc; i++) {
		size_t n = 0;

		while (strcmp(chains[n].name, argv[i]) != 0)
			CHECK(++n < sizeof(chains) / sizeof(chains[0]));
		run_chain(argv[i], chains[n].body, "call_chain.c");
	}
	announce("ready");
	sleep_forever();
}
