/*
 * Processes that have a great many of something.
 *
 *   threads N                each wakes ten times a second, and the first one spins
 *   processes N              the same, as children
 *   libraries N FOLDER       a thread sleeps in each of FOLDER/1.so to FOLDER/N.so
 *   mappings N LIBRARY...    N mappings; loads, runs and unloads the libraries in turn, for ever
 *   all N LIBRARY...         N threads, and threads, children and libraries that come and go
 */
#include <dlfcn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/targets/target.h"

static atomic_int arrived;

FRAME static void *tick(void *unused)
{
	for (;;)
		usleep(100000);
	return NULL;
}

FRAME static void spin(void)
{
	announce("ready");
	for (;;)
		NO_TAIL_CALL();
}

FRAME static void park(void)
{
	arrived++;
	sleep_forever();
}

FRAME static void work_and_nap(void)
{
	for (int i = 0; i < 200000; i++)
		NO_TAIL_CALL();
	usleep(2000);
	NO_TAIL_CALL();
}

static void run_library(const char *path, void (*inside)(void))
{
	void *library = dlopen(path, RTLD_NOW);
	void (*run)(void (*)(void));

	CHECK(library && (run = dlsym(library, "plugin_run")));
	run(inside);
	CHECK(dlclose(library) == 0);
}

static void *park_in_library(void *path)
{
	run_library(path, park);
	return NULL;
}

static void start_library_threads(int count, const char *folder)
{
	for (int i = 1; i <= count; i++) {
		char *path;

		CHECK(asprintf(&path, "%s/%d.so", folder, i) > 0);
		start_thread("parked", park_in_library, path);
	}
	while (arrived < count)
		doze();
}

static void add_mappings(int count)
{
	size_t page = getpagesize();
	char *memory = mmap(NULL, count * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < count; i += 2)
		CHECK(mprotect(memory + i * page, page, PROT_READ | PROT_WRITE) == 0);
}

/* Every eighth lives long enough for a snapshot to find it. */
static void live_a_while(void)
{
	work_and_nap();
	if (arrived % 8 == 0)
		usleep(100000);
	NO_TAIL_CALL();
}

static void *brief_thread(void *unused)
{
	live_a_while();
	return NULL;
}

FRAME static void brief_process(void)
{
	live_a_while();
	_exit(0);
}

static void *start_brief_lives(void *unused)
{
	for (;; arrived++) {
		pthread_t thread = start_thread("brief", brief_thread, NULL);

		if (fork() == 0)
			brief_process();
		pthread_join(thread, NULL);
		wait(NULL);
	}
	return NULL;
}

static void start_children(int count)
{
	for (int i = 0; i < count; i++) {
		if (fork() == 0) {
			target_init();
			tick(NULL);
		}
	}
}

int main(int argc, char **argv)
{
	CHECK(argc >= 3);
	target_init();

	const char *what = argv[1];
	int count = (int)strtol(argv[2], NULL, 10);

	if (strcmp(what, "threads") == 0 || strcmp(what, "all") == 0)
		for (int i = 1; i < count; i++)
			start_thread("ticker", tick, NULL);
	if (strcmp(what, "processes") == 0)
		start_children(count - 1);
	if (strcmp(what, "threads") == 0 || strcmp(what, "processes") == 0)
		spin();
	if (strcmp(what, "libraries") == 0) {
		start_library_threads(count, argv[3]);
		announce("ready");
		sleep_forever();
	}
	if (strcmp(what, "all") == 0)
		start_thread("starter", start_brief_lives, NULL);
	else
		add_mappings(count);
	CHECK(argc > 3);
	announce("ready");
	for (unsigned i = 0;; i++)
		run_library(argv[3 + i % (argc - 3)], work_and_nap);
}
