/* Spins in ever new stacks: each is DEPTH calls of left() or right(). Another thread sleeps. */
#include "tests/targets/target.h"

#define DEPTH 24

static volatile unsigned lefts, rights;

static void turn(unsigned way, int depth);

static FRAME void left(unsigned way, int depth)
{
	turn(way, depth);
	lefts++;
}

static FRAME void right(unsigned way, int depth)
{
	turn(way, depth);
	rights++;
}

static FRAME void turn(unsigned way, int depth)
{
	if (depth)
		(way & 1 ? left : right)(way >> 1, depth - 1);
	for (int i = 0; !depth && i < 10000; i++)
		NO_TAIL_CALL();
	NO_TAIL_CALL();
}

static FRAME void *idle(void *unused)
{
	pause();
	return NULL;
}

int main(void)
{
	target_init();
	start_thread("idler", idle, NULL);
	announce("ready");
	for (unsigned way = 0;; way++)
		turn(way, DEPTH);
}
