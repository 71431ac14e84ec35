/*
 * What the programs that tests profile have in common. Each announces "ready" once its threads
 * have nothing left to do but block or spin; the test then waits until they really do.
 */
#pragma once

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
/* Makes the compiler keep an object that nothing else uses. */
#define KEEP(pointer) __asm__ volatile("" ::"r"(pointer) : "memory")

#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			dprintf(STDOUT_FILENO, "failed: %s (%m)\n", #condition);                   \
			_exit(1);                                                                  \
		}                                                                                  \
	} while (0)

/* Lets any process trace this one despite Yama, and ends it with the test that started it. */
static inline void target_init(void)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static inline void announce(const char *line)
{
	dprintf(STDOUT_FILENO, "%s\n", line);
}

static inline pthread_t start_thread(const char *name, void *(*body)(void *), void *argument)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, body, argument) == 0);
	pthread_setname_np(thread, name);
	return thread;
}

/* One step of a loop that polls for a condition. */
static inline void doze(void)
{
	usleep(500);
}

static INLINED void sleep_forever(void)
{
	for (;;)
		poll(NULL, 0, -1);
}
