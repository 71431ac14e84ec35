/*
 * usage: many_libraries LIBRARY...
 *
 * Has a thread asleep inside each library, all of which are like plugin-old.so.
 */
#include <dlfcn.h>
#include <semaphore.h>

#include "tests/targets/target.h"

static sem_t arrived;

FRAME static void wait_inside(void)
{
	sem_post(&arrived);
	sleep_forever();
}

FRAME static void *enter(void *library)
{
	void (*run)(void (*)(void)) = dlsym(library, "plugin_run");

	CHECK(run);
	run(wait_inside);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_attr_t small;

	target_init();
	CHECK(sem_init(&arrived, 0, 0) == 0 && pthread_attr_init(&small) == 0);
	CHECK(pthread_attr_setstacksize(&small, 256 * 1024) == 0);
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		pthread_t thread;

		CHECK(library && pthread_create(&thread, &small, enter, library) == 0);
	}
	for (int i = 1; i < argc; i++)
		CHECK(sem_wait(&arrived) == 0);
	announce("ready");
	sleep_forever();
}
