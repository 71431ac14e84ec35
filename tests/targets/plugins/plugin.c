/* A library for plugin_host. Builds differ in their function's name and in the size of its frame.
 */
#include "tests/targets/target.h"

#ifndef PLUGIN_FUNCTION
#define PLUGIN_FUNCTION old_work
#define PLUGIN_FRAME 200
#endif

void PLUGIN_FUNCTION(void (*pause_here)(void));
void plugin_run(void (*pause_here)(void));

FRAME void PLUGIN_FUNCTION(void (*pause_here)(void))
{
	char frame[PLUGIN_FRAME] = "";

	pause_here();
	KEEP(frame);
}

void plugin_run(void (*pause_here)(void))
{
	PLUGIN_FUNCTION(pause_here);
	NO_TAIL_CALL();
}
