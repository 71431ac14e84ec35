/*
 * One thread queues real-time signals for another as fast as they are taken. SIGUSR1 ends the
 * storm, and the program announces "sent N lost M".
 */
#include <stdatomic.h>
#include <time.h>

#include "tests/targets/target.h"

enum { MAX_QUEUED = 64, DRAIN_S = 10 };

static atomic_long sent, received;
static atomic_bool finished;
static pthread_t receiver;

static void count_signal(int number)
{
	received++;
}

static void *receive(void *unused)
{
	for (;;)
		NO_TAIL_CALL();
	return NULL;
}

static void *send_signals(void *unused)
{
	while (!finished) {
		if (sent - received >= MAX_QUEUED)
			usleep(10);
		else if (pthread_sigqueue(receiver, SIGRTMIN, (union sigval){ 0 }) == 0)
			sent++;
	}
	return NULL;
}

int main(void)
{
	sigset_t finish;
	int number;

	target_init();
	sigemptyset(&finish);
	sigaddset(&finish, SIGUSR1);
	CHECK(pthread_sigmask(SIG_BLOCK, &finish, NULL) == 0);
	CHECK(sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = count_signal }, NULL) == 0);
	receiver = start_thread("receiver", receive, NULL);

	pthread_t sender = start_thread("sender", send_signals, NULL);

	while (!received)
		doze();
	announce("ready");
	CHECK(sigwait(&finish, &number) == 0);
	finished = true;
	pthread_join(sender, NULL);
	for (time_t deadline = time(NULL) + DRAIN_S; received < sent && time(NULL) < deadline;)
		doze();
	printf("sent %ld lost %ld\n", (long)sent, sent - received);
	return 0;
}
