/* A library that works as soon as it is loaded. */
#include "tests/targets/target.h"

static FRAME void plugin_start(void)
{
	announce("plugin started");
	NO_TAIL_CALL();
}

static __attribute__((constructor)) void construct(void)
{
	plugin_start();
}
