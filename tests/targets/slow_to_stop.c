/*
 * A thread named "slow" that cannot stop promptly for a tracer.
 *
 *   vfork    it waits, uninterruptibly, for its child to end; then it announces "resumed"
 *   starved  it is runnable, but gets the CPU about once a second
 */
#include <sched.h>
#include <stdatomic.h>

#include "tests/targets/target.h"

static atomic_bool arrived;
static char child_stack[1 << 16] __attribute__((aligned(16)));

static int hold_parent(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dprintf(STDOUT_FILENO, "child %d\n", getpid());
	arrived = true;
	sleep_forever();
	return 0;
}

FRAME static void *wait_for_child(void *unused)
{
	CHECK(clone(hold_parent, child_stack + sizeof(child_stack), CLONE_VM | CLONE_VFORK, NULL) >
	      0);
	announce("resumed");
	sleep_forever();
	return NULL;
}

FRAME static void *spin(void *unused)
{
	arrived = true;
	for (;;)
		NO_TAIL_CALL();
	return NULL;
}

static void keep_to_one_cpu(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	target_init();

	bool starved = strcmp(argv[1], "starved") == 0;

	if (starved)
		keep_to_one_cpu();

	pthread_t slow = start_thread("slow", starved ? spin : wait_for_child, NULL);

	while (!arrived)
		doze();
	if (starved)
		CHECK(pthread_setschedparam(slow, SCHED_IDLE, &(struct sched_param){ 0 }) == 0);
	announce("ready");
	if (starved)
		spin(NULL);
	sleep_forever();
}
