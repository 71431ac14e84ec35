/*
 * usage: fill_bpf_table PID NAME
 *
 * Fills that process's BPF hash map of that name with keys that no process or thread has.
 */
#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/kernel.h"

#define FIRST_KEY 0x40000000
#define MOST_DESCRIPTORS 256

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
	int process = argc == 3 ? (int)syscall(SYS_pidfd_open, strtol(argv[1], NULL, 10), 0) : -1;

	for (int theirs = 0; process >= 0 && theirs < MOST_DESCRIPTORS; theirs++) {
		int fd = (int)syscall(SYS_pidfd_getfd, process, theirs, 0);
		struct bpf_map_info info = { 0 };
		uint32_t size = sizeof(info);

		if (bpf_obj_get_info_by_fd(fd, &info, &size) == 0 &&
		    strcmp(info.name, argv[2]) == 0)
			return fill(fd);
		close(fd);
	}
	fputs("fill_bpf_table: no such process or map\n", stderr);
	return 2;
}
