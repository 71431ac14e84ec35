/* usage: lock_scenes SCENE...   Threads that wait for locks in known ways; see scenes[]. */
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#if __GLIBC_MINOR__ >= 34
#include <threads.h>
#endif

#include "tests/targets/target.h"

static pthread_mutex_t LOCK_open = PTHREAD_MUTEX_INITIALIZER, LOCK_log = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t robust_lock, inheriting_lock, orphan_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t written_lock = PTHREAD_RWLOCK_INITIALIZER,
			read_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t ring[3] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
				   PTHREAD_MUTEX_INITIALIZER };
static pthread_barrier_t ring_is_held;
static size_t ring_size;
static bool ring_has_timeout;
static sem_t lock_is_held;

static FRAME void *hold_forever(void *mutex)
{
	pthread_mutex_lock(mutex);
	sem_post(&lock_is_held);
	sleep_forever();
	return NULL;
}

static FRAME void *take_mutex(void *mutex)
{
	pthread_mutex_lock(mutex);
	NO_TAIL_CALL();
	return NULL;
}

static FRAME void *take_mutex_in_time(void *mutex)
{
	pthread_mutex_timedlock(mutex, &(struct timespec){ .tv_sec = time(NULL) + 3600 });
	NO_TAIL_CALL();
	return NULL;
}

static FRAME void *rotate_log(void *unused)
{
	pthread_mutex_lock(&LOCK_open);
	sem_post(&lock_is_held);
	pthread_mutex_lock(&LOCK_log);
	NO_TAIL_CALL();
	return NULL;
}

static pthread_t start_holder(const char *name, void *(*body)(void *), void *lock)
{
	pthread_t thread = start_thread(name, body, lock);

	sem_wait(&lock_is_held);
	return thread;
}

static void chain(void)
{
	start_holder("flusher", hold_forever, &LOCK_log);
	start_holder("rotator", rotate_log, NULL);
	for (int i = 0; i < 5; i++)
		start_thread("client", take_mutex, &LOCK_open);
	start_thread("patient", take_mutex_in_time, &LOCK_open);
}

static FRAME void *write_forever(void *rwlock)
{
	pthread_rwlock_wrlock(rwlock);
	sem_post(&lock_is_held);
	sleep_forever();
	return NULL;
}

static FRAME void *read_forever(void *rwlock)
{
	pthread_rwlock_rdlock(rwlock);
	sem_post(&lock_is_held);
	sleep_forever();
	return NULL;
}

static FRAME void *join_thread(void *thread)
{
	pthread_join((pthread_t)thread, NULL);
	NO_TAIL_CALL();
	return NULL;
}

static FRAME void *wait_for_row(void *unused)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t granted = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(&mutex);
	for (;;)
		pthread_cond_wait(&granted, &mutex);
	return NULL;
}

static void kinds(void)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust_lock, &attributes);
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&inheriting_lock, &attributes);

	start_holder("robust-owner", hold_forever, &robust_lock);
	start_thread("waiter", take_mutex, &robust_lock);
	start_holder("pi-owner", hold_forever, &inheriting_lock);
	start_thread("waiter", take_mutex, &inheriting_lock);
	start_holder("reader", read_forever, &read_lock);
	start_thread("waiter", write_forever, &read_lock);

	pthread_t writer = start_holder("writer", write_forever, &written_lock);

	start_thread("waiter", write_forever, &written_lock);
	start_thread("waiter", read_forever, &written_lock);
	start_thread("waiter", join_thread, (void *)writer);
	pthread_join(start_thread("leaver", take_mutex, &orphan_lock), NULL);
	start_thread("waiter", take_mutex, &orphan_lock);
	for (int i = 0; i < 4; i++)
		start_thread("waiter", wait_for_row, NULL);
}

static FRAME void *take_two(void *first)
{
	pthread_mutex_t *second = &ring[((pthread_mutex_t *)first - ring + 1) % ring_size];

	pthread_mutex_lock(first);
	pthread_barrier_wait(&ring_is_held);
	(ring_has_timeout && first == ring ? take_mutex_in_time : take_mutex)(second);
	NO_TAIL_CALL();
	return NULL;
}

static void start_ring(size_t size)
{
	ring_size = size;
	pthread_barrier_init(&ring_is_held, NULL, size + 1);
	for (size_t i = 0; i < size; i++)
		start_thread("ring", take_two, &ring[i]);
	pthread_barrier_wait(&ring_is_held);
	start_thread("victim", take_mutex, ring);
}

static void deadlock1(void)
{
	start_ring(1);
}

static void deadlock2(void)
{
	start_ring(2);
}

static void deadlock3(void)
{
	start_ring(3);
}

static void timed_cycle(void)
{
	ring_has_timeout = true;
	start_ring(2);
}

static FRAME void *join_with_lock(void *unused)
{
	pthread_mutex_lock(&LOCK_open);
	join_thread((void *)start_thread("worker", take_mutex, &LOCK_open));
	NO_TAIL_CALL();
	return NULL;
}

static void join_deadlock(void)
{
	start_thread("joiner", join_with_lock, NULL);
}

static FRAME void *read_with_mutex(void *unused)
{
	pthread_mutex_lock(&LOCK_log);
	sem_post(&lock_is_held);
	pthread_rwlock_rdlock(&written_lock);
	NO_TAIL_CALL();
	return NULL;
}

static FRAME void *write_then_log(void *unused)
{
	pthread_rwlock_wrlock(&written_lock);
	start_holder("reader", read_with_mutex, NULL);
	take_mutex(&LOCK_log);
	sem_post(&lock_is_held);
	return NULL;
}

static void rwlock_deadlock(void)
{
	start_thread("writer", write_then_log, NULL);
}

static FRAME void *print_with_lock(void *stream)
{
	pthread_mutex_lock(&LOCK_log);
	sem_post(&lock_is_held);
	fputs("line", stream);
	NO_TAIL_CALL();
	return NULL;
}

static FRAME void *lock_with_stream(void *stream)
{
	flockfile(stream);
	start_holder("printer", print_with_lock, stream);
	take_mutex(&LOCK_log);
	NO_TAIL_CALL();
	return NULL;
}

static void stream_deadlock(void)
{
	start_thread("logger", lock_with_stream, fopen("/dev/null", "w"));
}

static pthread_mutex_t *map_shared_pair(void)
{
	pthread_mutex_t *pair = mmap(NULL, 2 * sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(&pair[0], &attributes);
	pthread_mutex_init(&pair[1], &attributes);
	return pair;
}

/* A child takes the second mutex. Then it wants the first, or lets go of their memory. */
static void share_with_child(bool child_unmaps)
{
	pthread_mutex_t *pair = map_shared_pair();
	int ends[2];
	char byte = 0;

	CHECK(pipe(ends) == 0);
	pthread_mutex_lock(&pair[0]);
	if (fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pthread_mutex_lock(&pair[1]);
		if (child_unmaps)
			munmap(pair, 2 * sizeof(pthread_mutex_t));
		CHECK(write(ends[1], &byte, 1) == 1);
		if (!child_unmaps)
			take_mutex(&pair[0]);
		sleep_forever();
	}
	CHECK(read(ends[0], &byte, 1) == 1);
	announce("ready");
	take_mutex(&pair[1]);
}

static void shared_deadlock(void)
{
	share_with_child(false);
}

/* The child waits for its own copy, which still has the id of its parent. */
static void copied_lock(void)
{
	static struct {
		int not_zero; /* so that it lies in the program's file */
		pthread_mutex_t mutex;
	} data = { .not_zero = 1 };
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(&data.mutex, &attributes);
	pthread_mutex_lock(&data.mutex);
	if (fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		take_mutex(&data.mutex);
	}
}

static void stranger(void)
{
	share_with_child(true);
}

#if __GLIBC_MINOR__ >= 34
static FRAME void *take_c11_mutex_in_time(void *mutex)
{
	mtx_timedlock(mutex, &(struct timespec){ .tv_sec = time(NULL) + 3600 });
	NO_TAIL_CALL();
	return NULL;
}

static void c11(void)
{
	static mtx_t mutex;

	mtx_init(&mutex, mtx_timed);
	mtx_lock(&mutex);
	start_thread("patient", take_c11_mutex_in_time, &mutex);
}
#endif

/* Owners read at different moments form cycles here, though no thread ever holds two locks. */
static FRAME void *contend(void *seed)
{
	for (size_t turn = (size_t)seed;; turn++) {
		pthread_mutex_lock(&ring[turn % 2]);
		usleep(1);
		pthread_mutex_unlock(&ring[turn % 2]);
	}
	return NULL;
}

static void contended(void)
{
	for (size_t i = 0; i < 6; i++)
		start_thread("contender", contend, (void *)i);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*start)(void);
	} scenes[] = {
		{ "chain", chain },
		{ "kinds", kinds },
		{ "deadlock1", deadlock1 },
		{ "deadlock2", deadlock2 },
		{ "deadlock3", deadlock3 },
		{ "timed-cycle", timed_cycle },
		{ "contended", contended },
		{ "join-deadlock", join_deadlock },
		{ "rwlock-deadlock", rwlock_deadlock },
		{ "stream-deadlock", stream_deadlock },
		{ "shared-deadlock", shared_deadlock },
		{ "stranger", stranger },
		{ "copied-lock", copied_lock },
#if __GLIBC_MINOR__ >= 34
		{ "c11", c11 },
#endif
	};

	target_init();
#if !defined(__GLIBC__) || __GLIBC_MINOR__ >= 18
	/* Small stacks make a small core. */
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	pthread_setattr_default_np(&attributes);
#endif
	sem_init(&lock_is_held, 0, 0);
	for (int i = 1; i < argc; i++)
		for (size_t j = 0; j < sizeof(scenes) / sizeof(*scenes); j++)
			if (strcmp(argv[i], scenes[j].name) == 0)
				scenes[j].start();
	announce("ready");
	sleep_forever();
}
