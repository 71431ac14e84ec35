/*
 * usage: peak_memory COMMAND ARG...
 *
 * Prints "peak_kb=N" on stderr: the most memory that the command and all its descendants held at
 * one time. Anonymous pages that forked processes share count once; mapped files count for each
 * process. The tree is sampled every millisecond, which slows it, so take times in another run.
 */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buf.h"

/* Reads a line such as "Rss:  12 kB". A process that has gone holds nothing. */
static uint64_t read_kb(uint64_t pid, const char *file, const char *key)
{
	AUTO_FREE char *path = must_format("/proc/%" PRIu64 "/%s", pid, file);
	CLEANUP(buf_deinit) struct buf text = { 0 };

	if (buf_read_file(&text, AT_FDCWD, path, MIB) < 0)
		return 0;

	const char *line = strstr(buf_text(&text), key);

	return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

static uint64_t own_kb(uint64_t pid)
{
	return read_kb(pid, "smaps_rollup", "\nPss_Anon:") + read_kb(pid, "status", "\nRssFile:") +
	       read_kb(pid, "status", "\nRssShmem:");
}

static uint64_t descendants_kb(uint64_t pid)
{
	AUTO_FREE char *pattern = must_format("/proc/%" PRIu64 "/task/*/children", pid);
	CLEANUP(buf_deinit) struct buf text = { 0 };
	CLEANUP(globfree) glob_t lists = { 0 };
	uint64_t total = 0, child;

	if (glob(pattern, GLOB_NOSORT, NULL, &lists) != 0)
		return 0;
	for (size_t i = 0; i < lists.gl_pathc; i++) {
		if (buf_read_file(&text, AT_FDCWD, lists.gl_pathv[i], MIB) < 0)
			continue;

		struct slice rest = buf_slice(&text);

		while (slice_take_decimal(&rest, &child) && slice_take(&rest, " "))
			total += own_kb(child) + descendants_kb(child);
	}
	return total;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fputs("usage: peak_memory COMMAND ARG...\n", stderr);
		return 2;
	}
	if (access("/proc/thread-self/children", R_OK) < 0) {
		fputs("peak_memory: this kernel was built without CONFIG_PROC_CHILDREN\n", stderr);
		return 1;
	}
	/* Keeps orphans in the tree. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	pid_t command = fork();

	if (command == 0)
		execvp(argv[1], argv + 1);
	if (command <= 0) {
		perror(argv[1]);
		return 127;
	}

	struct rusage usage = { 0 };
	uint64_t peak_kb = 0;
	int status = 0;

	while (wait4(command, &status, WNOHANG, &usage) == 0) {
		uint64_t now_kb = descendants_kb(getpid());

		peak_kb = MAX(peak_kb, now_kb);
		usleep(1000);
	}
	/* The kernel's figure for the largest single process covers a peak between two samples. */
	fprintf(stderr, "peak_kb=%" PRIu64 "\n", MAX(peak_kb, (uint64_t)usage.ru_maxrss));
	return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
