/*
 * usage: plugin_host LIBRARY
 *
 * Sleeps inside the library. Each SIGUSR1 has it unloaded, or loaded again.
 */
#include <dlfcn.h>

#include "tests/targets/target.h"

static sigset_t go_on;

FRAME static void await_signal(void)
{
	int number;

	CHECK(sigwait(&go_on, &number) == 0);
}

FRAME static void wait_inside(void)
{
	announce("ready");
	await_signal();
	NO_TAIL_CALL();
}

FRAME static void wait_outside(void)
{
	announce("unloaded");
	await_signal();
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	target_init();
	sigaddset(&go_on, SIGUSR1);
	CHECK(sigprocmask(SIG_BLOCK, &go_on, NULL) == 0);
	for (;;) {
		void *library = dlopen(argv[1], RTLD_NOW);
		void (*run)(void (*)(void));

		CHECK(library && (run = dlsym(library, "plugin_run")));
		run(wait_inside);
		CHECK(dlclose(library) == 0);
		wait_outside();
	}
}
