/*
 * usage: fill_bpf_table PID NAME
 *
 * Fills that process's BPF hash map of that name with keys that no process or thread has.
 */
#include <errno.h>

#include "tests/tools/bpf_map_of.h"

#define FIRST_KEY 0x40000000

static int fill(int map)
{
	static const char zeros[4096];
	uint32_t key[16] = { FIRST_KEY };

	while (bpf_map_update_elem(map, key, zeros, BPF_NOEXIST) == 0)
		key[0]++;
	return errno != E2BIG;
}

int main(int argc, char **argv)
{
	struct bpf_map_info info;

	return argc == 3 ? fill(bpf_map_of(argv[1], argv[2], &info)) : 2;
}
