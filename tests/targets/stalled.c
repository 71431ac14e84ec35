/*
 * A small server that has stalled: a flusher holds the ledger's lock while it waits for a reply
 * that never comes, 12 workers wait for that lock, 4 are idle, and a listener sits in epoll_wait.
 *
 *   busy        add a thread that spins, and one more for each further argument
 *   undumpable  forbid debuggers of the same user
 */
#include <stdatomic.h>
#include <sys/epoll.h>

#include "tests/targets/target.h"

enum { WORKERS = 12, IDLERS = 4 };

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static atomic_int arrived;

FRAME static void wait_for_replica(void)
{
	int replica[2];
	char reply;

	CHECK(pipe(replica) == 0);
	arrived++;
	CHECK(read(replica[0], &reply, 1) == 1);
}

FRAME static void *flush_ledger(void *unused)
{
	pthread_mutex_lock(&ledger);
	wait_for_replica();
	pthread_mutex_unlock(&ledger);
	return NULL;
}

static INLINED void lock_ledger(void)
{
	arrived++;
	pthread_mutex_lock(&ledger);
}

FRAME static void update_balance(void)
{
	lock_ledger();
	pthread_mutex_unlock(&ledger);
	NO_TAIL_CALL();
}

FRAME static void *serve_client(void *unused)
{
	update_balance();
	return NULL;
}

FRAME static void *wait_for_work(void *unused)
{
	pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t filled = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(&queue);
	arrived++;
	for (;;)
		pthread_cond_wait(&filled, &queue);
	return NULL;
}

FRAME static void *listen_for_clients(void *unused)
{
	int poller = epoll_create1(0);
	struct epoll_event event;

	arrived++;
	while (epoll_wait(poller, &event, 1, -1) < 0)
		announce("interrupted");
	return NULL;
}

FRAME static void *compute_interest(void *unused)
{
	arrived++;
	for (;;)
		NO_TAIL_CALL();
	return NULL;
}

static void start(int count, const char *name, void *(*body)(void *))
{
	int wanted = arrived + count;

	for (int i = 0; i < count; i++)
		start_thread(name, body, NULL);
	while (arrived < wanted)
		doze();
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	target_init();
	start(1, "flusher", flush_ledger);
	start(WORKERS, "worker", serve_client);
	start(IDLERS, "idle", wait_for_work);
	start(1, "listener", listen_for_clients);
	if (strcmp(mode, "busy") == 0)
		start(argc - 1, "busy", compute_interest);
	if (strcmp(mode, "undumpable") == 0)
		CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
	announce("ready");
	sleep_forever();
}
