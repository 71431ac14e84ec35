/* without_perf COMMAND ARG...: refuses it perf_event_open(), as a container does by default. */
#include "tests/targets/refusal.h"

int main(int argc, char **argv)
{
	exec_without(SYS_perf_event_open, argv + 1);
}
