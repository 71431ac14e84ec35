#include "capture/process/freezer.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "capture/process/task.h"

bool freezer_holds(int tasks_fd, pid_t tid)
{
	static const char mark[] = ":freezer:";
	AUTO_CLOSE int fd = task_open(tasks_fd, tid, "cgroup");
	CLEANUP(buf_deinit) struct buf text = { 0 };
	const char *found = buf_read_fd(&text, fd, MIB) < 0 ? NULL : strstr(buf_text(&text), mark);

	if (!found)
		return false;

	struct slice rest = slice_of(found + strlen(mark)), group = slice_take_until(&rest, '\n');
	AUTO_FREE char *path =
		must_format("/sys/fs/cgroup/freezer%.*s/freezer.state", SLICE_ARGS(group));

	/* While it says FREEZING, some thread really is in a sleep that cannot be interrupted. */
	return buf_read_file(&text, AT_FDCWD, path, KIB) == 0 &&
	       slice_starts_with(buf_slice(&text), "FROZEN");
}
