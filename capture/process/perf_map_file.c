#include "capture/process/perf_map_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "capture/process/task.h"
#include "unwind/binary.h"

/* The last number of a line of them: the pid in the innermost namespace, or the uid for files. */
static uint64_t last_number(const struct buf *status, const char *name, uint64_t otherwise)
{
	for (struct slice rest = status_field(status, name); slice_take_decimal(&rest, &otherwise);)
		rest = slice_trim(rest);
	return otherwise;
}

/* In seconds since 1970, rounded down generously. */
static time_t start_time(int tasks_fd, pid_t pid)
{
	enum { FIELDS_BEFORE_START = 20 }; /* from the end of the name */
	AUTO_FREE char *path = must_format("%d/stat", pid);
	CLEANUP(buf_deinit) struct buf stat = { 0 };
	struct timespec since_boot;
	uint64_t ticks = 0;

	buf_read_file(&stat, tasks_fd, path, 4 * KIB);

	const char *name_end = strrchr(buf_text(&stat), ')');
	struct slice rest = slice_of(name_end ? name_end : "");

	for (int i = 0; i < FIELDS_BEFORE_START; i++)
		slice_take_word(&rest);
	rest = slice_trim(rest);
	slice_take_decimal(&rest, &ticks);
	clock_gettime(CLOCK_BOOTTIME, &since_boot);
	return time(NULL) - since_boot.tv_sec + (time_t)ticks / sysconf(_SC_CLK_TCK) - 2;
}

int perf_map_file_open(int tasks_fd, pid_t pid, int live_fd)
{
	AUTO_CLOSE int root_fd = openat(live_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(buf_deinit) struct buf status = { 0 };
	struct stat file;

	if (root_fd < 0 || task_read_status(tasks_fd, pid, &status) < 0)
		return -1;

	AUTO_FREE char *path =
		must_format("/tmp/perf-%" PRIu64 ".map", last_number(&status, "NStgid", pid));
	int fd = open_regular_file(root_fd, path);

	/* Anyone can write to /tmp, and an earlier process may have had the same pid. */
	if (fd >= 0 && fstat(fd, &file) == 0 && file.st_mtime >= start_time(tasks_fd, pid) &&
	    (file.st_uid == 0 || file.st_uid == last_number(&status, "Uid", 0)))
		return fd;
	close_indirect(&fd);
	return -1;
}
