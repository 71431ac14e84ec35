/*
 * usage: lock_timing [gated] SCENE...
 *
 * Takes locks in known ways, and prints what it measured itself: "FUNCTION COUNT MICROSECONDS".
 * After "gated" it waits for SIGUSR1. It makes no futex call but for the locks of its scenes.
 */
#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#include "tests/targets/target.h"

#define CHILDREN 50
#define ROUNDS 10
#define STORM_THREADS 6
#define STORM_ROUNDS 400
#define BRIEF_HOLDS 20000
#define FUTEX_WAIT_PRIVATE 128
#define FUTEX_WAKE_PRIVATE 129

static pthread_mutex_t LOCK_big = PTHREAD_MUTEX_INITIALIZER, LOCK_small = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t recursive_lock, condition_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t row_granted = PTHREAD_COND_INITIALIZER;
static sigset_t go;
static atomic_int own_latch, turn, finished;

static struct account {
	const char *function;
	atomic_long count, ns;
} accounts[32];

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Each line that uses it has an account of its own. */
#define CHARGE(start_ns) charge(&accounts[__COUNTER__], __func__, start_ns)

static void charge(struct account *account, const char *function, long start_ns)
{
	account->ns += now_ns() - start_ns;
	account->count++;
	account->function = function;
}

static void await(atomic_int *counter, int value)
{
	while (*counter < value)
		doze();
}

static void run_threads(void *(*const *bodies)(void *), int count)
{
	turn = finished = 0;
	for (int i = 0; i < count; i++)
		start_thread("worker", bodies[i], NULL);
	await(&finished, count);
}

/* The holders' stacks differ only in a return address: the depth and the caller are the same. */
static FRAME void take(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	NO_TAIL_CALL();
}

static INLINED long keep_victim_waiting(int round, int ms)
{
	long start_ns = now_ns();

	turn++;
	await(&turn, 3 * round + 2);
	usleep(ms * 1000);
	return start_ns;
}

static FRAME void long_holder(int round)
{
	take(&LOCK_big);
	CHARGE(keep_victim_waiting(round, 40));
	pthread_mutex_unlock(&LOCK_big);
	NO_TAIL_CALL();
}

static FRAME void short_holder(int round)
{
	take(&LOCK_small);
	CHARGE(keep_victim_waiting(round, 1));
	pthread_mutex_unlock(&LOCK_small);
	NO_TAIL_CALL();
}

static INLINED long wait_for(pthread_mutex_t *mutex)
{
	long start_ns = now_ns();

	turn++;
	pthread_mutex_lock(mutex);
	return start_ns;
}

static FRAME void victim(void)
{
	CHARGE(wait_for(&LOCK_big));
	pthread_mutex_unlock(&LOCK_big);
	turn++;
}

static FRAME void bystander(void)
{
	CHARGE(wait_for(&LOCK_small));
	pthread_mutex_unlock(&LOCK_small);
	turn++;
}

static void *hold_in_turn(void *unused)
{
	for (int round = 0; round < 3 * ROUNDS; round++) {
		await(&turn, 3 * round);
		(round % 3 ? short_holder : long_holder)(round);
	}
	finished++;
	return NULL;
}

static void *wait_in_turn(void *unused)
{
	for (int round = 0; round < 3 * ROUNDS; round++) {
		await(&turn, 3 * round + 1);
		(round % 3 ? bystander : victim)();
	}
	finished++;
	return NULL;
}

static void pairs(void)
{
	run_threads((void *(*const[])(void *)){ hold_in_turn, wait_in_turn }, 2);
}

/* A lock that is no pthread's, and that knows exactly how often it slept. */
static FRAME void latch_acquire(void)
{
	while (atomic_exchange(&own_latch, 1)) {
		long start_ns = now_ns();

		if (syscall(SYS_futex, &own_latch, FUTEX_WAIT_PRIVATE, 1, NULL) == 0)
			CHARGE(start_ns);
	}
}

static INLINED void work_in_latch(int us)
{
	latch_acquire();
	usleep(us);
	own_latch = 0;
	syscall(SYS_futex, &own_latch, FUTEX_WAKE_PRIVATE, STORM_THREADS);
	usleep(1);
}

static FRAME void slow_section(void)
{
	work_in_latch(1500);
	NO_TAIL_CALL();
}

static FRAME void quick_section(void)
{
	work_in_latch(1);
	NO_TAIL_CALL();
}

static void *contend(void *unused)
{
	for (int round = 0; round < STORM_ROUNDS; round++)
		(round % 4 ? quick_section : slow_section)();
	finished++;
	return NULL;
}

static void storm(void)
{
	run_threads((void *(*const[])(void *)){ [0 ... STORM_THREADS - 1] = contend },
		    STORM_THREADS);
}

static FRAME void inner_recursion(void)
{
	pthread_mutex_lock(&recursive_lock);
	CHECK(pthread_mutex_trylock(&recursive_lock) == 0);
	pthread_mutex_unlock(&recursive_lock);
	pthread_mutex_unlock(&recursive_lock);
	NO_TAIL_CALL();
}

static FRAME void outer_recursion(void)
{
	pthread_mutex_lock(&recursive_lock);

	long start_ns = now_ns();

	usleep(100000);
	inner_recursion();
	usleep(100000);
	CHARGE(start_ns);
	pthread_mutex_unlock(&recursive_lock);
	NO_TAIL_CALL();
}

static FRAME void nested_reader(void)
{
	CHECK(pthread_rwlock_tryrdlock(&table_lock) == 0);

	long start_ns = now_ns();

	usleep(100000);
	pthread_rwlock_rdlock(&table_lock);
	pthread_rwlock_unlock(&table_lock);
	CHECK(pthread_rwlock_trywrlock(&table_lock) == EBUSY);
	usleep(100000);
	CHARGE(start_ns);
	pthread_rwlock_unlock(&table_lock);
	NO_TAIL_CALL();
}

static void recursion(void)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutex_init(&recursive_lock, &attributes);
	outer_recursion();
	nested_reader();
}

static FRAME void fail_to_lock(void)
{
	const struct timespec past = { 1 };

	CHECK(pthread_mutex_trylock(&LOCK_big) == EBUSY);
	CHECK(pthread_mutex_timedlock(&LOCK_big, &past) == ETIMEDOUT);
	CHECK(pthread_rwlock_trywrlock(&table_lock) == EBUSY);
	CHECK(pthread_rwlock_tryrdlock(&table_lock) == EBUSY);
}

static FRAME void *late_reader(void *unused)
{
	await(&turn, 1);
	fail_to_lock();
	turn++;
	pthread_rwlock_rdlock(&table_lock);

	long start_ns = now_ns();

	usleep(200000);
	CHARGE(start_ns);
	pthread_rwlock_unlock(&table_lock);
	finished++;
	return NULL;
}

static FRAME void *table_writer(void *unused)
{
	take(&LOCK_big);
	pthread_rwlock_wrlock(&table_lock);
	CHARGE(keep_victim_waiting(0, 200));
	pthread_rwlock_unlock(&table_lock);
	pthread_mutex_unlock(&LOCK_big);
	finished++;
	return NULL;
}

static void tries(void)
{
	run_threads((void *(*const[])(void *)){ table_writer, late_reader }, 2);
}

static FRAME void *wait_for_row(void *unused)
{
	pthread_mutex_lock(&condition_lock);
	turn++;
	while (turn < 2)
		pthread_cond_wait(&row_granted, &condition_lock);

	long start_ns = now_ns();

	usleep(200000);
	CHARGE(start_ns);
	pthread_mutex_unlock(&condition_lock);
	finished++;
	return NULL;
}

static FRAME void *grant_row(void *unused)
{
	await(&turn, 1);
	usleep(300000);
	pthread_mutex_lock(&condition_lock);
	turn++;
	pthread_mutex_unlock(&condition_lock);
	pthread_cond_signal(&row_granted);
	finished++;
	return NULL;
}

static void condition(void)
{
	run_threads((void *(*const[])(void *)){ wait_for_row, grant_row }, 2);
}

/* Its frame has a second copy of its return address, such as an earlier call may leave. */
static FRAME void take_beside_stale_copy(void)
{
	void *volatile stale = __builtin_return_address(0);

	take(&LOCK_small);
	(void)stale;
}

static FRAME void often(void)
{
	take_beside_stale_copy();
	pthread_mutex_unlock(&LOCK_small);
	NO_TAIL_CALL();
}

static FRAME void seldom(void)
{
	take_beside_stale_copy();
	pthread_mutex_unlock(&LOCK_small);
	NO_TAIL_CALL();
}

/* The pauses let both paths be learned before they come thick and fast. */
static void brief(void)
{
	for (int i = 0; i < BRIEF_HOLDS; i++) {
		(i % 4 ? often : seldom)();
		if (i < 12)
			usleep(50000);
	}
}

/* Far more holds than are copied while a path is being learned. */
static void burst(void)
{
	for (int i = 0; i < BRIEF_HOLDS; i++)
		(i < 100 ? seldom : often)();
}

static FRAME void *early_waiter(void *unused)
{
	turn++;
	take(&LOCK_big);
	finished++;
	sleep_forever();
	return NULL;
}

static void gated(void)
{
	int arrived;

	announce("ready");
	sigwait(&go, &arrived);
}

static FRAME void early_holder(void)
{
	take(&LOCK_big);
	start_thread("early", early_waiter, NULL);
	await(&turn, 1);
	gated();
	pthread_mutex_unlock(&LOCK_big);
	await(&finished, 1);
	NO_TAIL_CALL();
}

static FRAME void stay(void)
{
	take(&LOCK_small);
	announce("staying");
	sleep_forever();
}

static FRAME void wait_in_child(void)
{
	const struct timespec moment = { .tv_nsec = 1000000 };

	syscall(SYS_futex, &own_latch, FUTEX_WAIT_PRIVATE, 0, &moment);
	NO_TAIL_CALL();
}

/* Each child waits once, and lives until this process gets SIGUSR1. */
static void children(void)
{
	int ends[2];
	char byte;

	CHECK(pipe(ends) == 0);
	for (int i = 0; i < CHILDREN; i++) {
		if (fork() != 0)
			continue;
		close(ends[1]);
		wait_in_child();
		_exit((int)read(ends[0], &byte, 1));
	}
	gated();
	close(ends[1]);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "gated", gated },	    { "pairs", pairs },	       { "storm", storm },
		{ "recursion", recursion }, { "tries", tries },	       { "condition", condition },
		{ "brief", brief },	    { "early", early_holder }, { "stay", stay },
		{ "burst", burst },	    { "children", children },
	};

	target_init();
	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	for (int i = 1; i < argc; i++) {
		size_t scene = 0;

		while (strcmp(argv[i], scenes[scene].name) != 0)
			CHECK(++scene < sizeof(scenes) / sizeof(*scenes));
		scenes[scene].play();
	}
	for (struct account *each = accounts; each < accounts + __COUNTER__; each++)
		if (each->count)
			printf("%s %ld %ld\n", each->function, (long)each->count, each->ns / 1000);
	return 0;
}
