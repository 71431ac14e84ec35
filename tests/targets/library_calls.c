/* Threads that wait or work inside the C library, in the ways that leave frames without a name. */
#include <fcntl.h>
#include <malloc.h>
#include <semaphore.h>

#include "tests/targets/target.h"

static pthread_barrier_t all_exist;
static sem_t never_posted;
static int full_pipe[2];

static FRAME void *await_ticket(void *unused)
{
	sem_wait(&never_posted);
	NO_TAIL_CALL();
	return NULL;
}

static FRAME void *write_log(void *unused)
{
	CHECK(write(full_pipe[1], "", 1) == 1);
	return NULL;
}

static FRAME int compare_slowly(const void *a, const void *b)
{
	poll(NULL, 0, -1);
	NO_TAIL_CALL();
	return 0;
}

static FRAME void *sort_rows(void *unused)
{
	int rows[] = { 2, 1 };

	qsort(rows, 2, sizeof(*rows), compare_slowly);
	NO_TAIL_CALL();
	return NULL;
}

/* malloc_stats() holds the arena's lock while it prints. */
static FRAME void *hold_arena(void *unused)
{
	pthread_barrier_wait(&all_exist);
	malloc_stats();
	NO_TAIL_CALL();
	return NULL;
}

static FRAME void *allocate_row(void *unused)
{
	pthread_barrier_wait(&all_exist);
	for (;;) {
		void *row = malloc(4096);

		KEEP(row);
		doze();
	}
	return NULL;
}

static FRAME void *search_page(void *unused)
{
	static char page[16 << 20];

	for (;;) {
		KEEP(page);
		KEEP(memchr(page, 1, sizeof(page)));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static const char filler[4096];

	target_init();
	mallopt(M_ARENA_MAX, 1);
	sem_init(&never_posted, 0, 0);
	pthread_barrier_init(&all_exist, NULL, 3);
	CHECK(pipe(full_pipe) == 0 && fcntl(full_pipe[1], F_SETFL, O_NONBLOCK) == 0);
	while (write(full_pipe[1], filler, sizeof(filler)) > 0)
		;
	CHECK(fcntl(full_pipe[1], F_SETFL, 0) == 0 && dup2(full_pipe[1], STDERR_FILENO) >= 0);
	start_thread("ticket", await_ticket, NULL);
	start_thread("log", write_log, NULL);
	start_thread("sort", sort_rows, NULL);
	start_thread("arena", hold_arena, NULL);
	start_thread("allocator", allocate_row, NULL);
	start_thread("search", search_page, NULL);
	announce("ready");
	pthread_barrier_wait(&all_exist);
	poll(NULL, 0, -1);
	return 0;
}
