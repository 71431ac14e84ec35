/* without_bpf COMMAND ARG...: refuses it bpf(), as a container does by default. */
#include "tests/targets/refusal.h"

int main(int argc, char **argv)
{
	exec_without(SYS_bpf, argv + 1);
}
