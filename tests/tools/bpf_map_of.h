/* Finds a BPF map of another process. */
#pragma once

#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/kernel.h"

#define MOST_DESCRIPTORS 256

/* Returns a descriptor and fills `info`, or ends the program. */
static inline int bpf_map_of(const char *pid, const char *name, struct bpf_map_info *info)
{
	int process = (int)syscall(SYS_pidfd_open, strtol(pid, NULL, 10), 0);

	for (int theirs = 0; process >= 0 && theirs < MOST_DESCRIPTORS; theirs++) {
		int fd = (int)syscall(SYS_pidfd_getfd, process, theirs, 0);
		uint32_t size = sizeof(*info);

		*info = (struct bpf_map_info){ 0 };
		if (bpf_obj_get_info_by_fd(fd, info, &size) == 0 && strcmp(info->name, name) == 0)
			return fd;
		close(fd);
	}
	fprintf(stderr, "no process %s with a map %s\n", pid, name);
	exit(2);
}
