/*
 * A parent, three children and a grandchild, as a server of many processes has. SIGUSR1 adds one.
 * With an argument the parent has a second thread, "brief", which SIGUSR2 ends.
 */
#include "tests/targets/target.h"

static FRAME void serve_child(int ready_fd)
{
	CHECK(write(ready_fd, "", 1) == 1);
	sleep_forever();
}

static void start_child(int generations)
{
	int ready[2];
	char byte;

	CHECK(pipe(ready) == 0);
	if (fork() == 0) {
		target_init();
		if (generations > 1)
			start_child(generations - 1);
		serve_child(ready[1]);
	}
	CHECK(read(ready[0], &byte, 1) == 1);
}

static void *await_signal(void *set)
{
	int arrived;

	CHECK(sigwait(set, &arrived) == 0);
	return NULL;
}

int main(int argc, char **argv)
{
	sigset_t usr1, usr2;
	int arrived;

	target_init();
	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	sigprocmask(SIG_BLOCK, &usr1, NULL);
	start_child(1);
	start_child(1);
	start_child(2);
	if (argc > 1) {
		sigemptyset(&usr2);
		sigaddset(&usr2, SIGUSR2);
		sigprocmask(SIG_BLOCK, &usr2, NULL);
		start_thread("brief", await_signal, &usr2);
	}
	announce("ready");
	while (sigwait(&usr1, &arrived) == 0) {
		start_child(1);
		announce("grown");
	}
}
