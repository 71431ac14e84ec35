/*
 * Call chains that know their own truth. Each call is wrapped in AT(), which notes its function
 * and line on a second stack, so the program can say what a profiler must find.
 */
#pragma once

#include "tests/targets/target.h"

enum { MAX_CHAIN = 4096 };

struct chain {
	volatile bool arrived;
	int depth;
	struct {
		const char *function;
		int line; /* 0: the frame has no location */
	} calls[MAX_CHAIN];
};

static __thread struct chain *own_chain;

FRAME static void note_call(const char *function, int line)
{
	own_chain->calls[own_chain->depth].function = function;
	own_chain->calls[own_chain->depth++].line = line;
}

/* Write each use on one line. */
#define AT_NAMED(function, statement)                                                              \
	do {                                                                                       \
		note_call(function, __LINE__);                                                     \
		statement;                                                                         \
		NO_TAIL_CALL();                                                                    \
	} while (0)
#define AT(statement) AT_NAMED(__func__, statement)

/* The ends of a chain. poll() does not save the frame pointer, which makes it the hard case. */
#define SLEEP                                                                                      \
	while ((own_chain->arrived = true))                                                        \
	poll(NULL, 0, -1)
#define SPIN for (volatile bool *flag = &own_chain->arrived; (*flag = true, *flag);)

/* Starts a thread of that name, and announces "expect NAME FRAMES" when it is in place. */
static void run_chain(const char *name, void *(*body)(void *), const char *file)
{
	struct chain *chain = (struct chain *)calloc(1, sizeof(*chain));

	CHECK(chain);
	start_thread(name, body, chain);
	while (!chain->arrived)
		doze();
	printf("expect %s ", name);
	for (int i = chain->depth - 1; i >= 0; i--) {
		printf("%s", chain->calls[i].function);
		if (chain->calls[i].line)
			printf("(%s:%d)", file, chain->calls[i].line);
		putchar(i ? ',' : '\n');
	}
	fflush(stdout);
}
