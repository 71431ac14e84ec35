/* A parent, three children and a grandchild, as a server of many processes has. SIGUSR1 adds one.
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

int main(void)
{
	sigset_t usr1;
	int arrived;

	target_init();
	sigemptyset(&usr1);
	sigaddset(&usr1, SIGUSR1);
	sigprocmask(SIG_BLOCK, &usr1, NULL);
	start_child(1);
	start_child(1);
	start_child(2);
	announce("ready");
	while (sigwait(&usr1, &arrived) == 0) {
		start_child(1);
		announce("grown");
	}
}
