#include "capture/process/cgroup_processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "capture/process/task.h"

#define MAX_LIST_SIZE (64 * MIB)

/* Takes the descriptor over. A group of threads refuses to list processes; its parent has them. */
static void add_processes(int dir_fd, struct pids *out)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	DIR *dir = fdopendir(dir_fd);
	uint64_t pid;

	if (!dir) {
		close_indirect(&dir_fd);
		return;
	}
	buf_read_file(&text, dir_fd, "cgroup.procs", MAX_LIST_SIZE);
	for (struct slice rest = buf_slice(&text); slice_take_decimal(&rest, &pid);
	     slice_take(&rest, "\n"))
		VEC_PUSH(&out->list, (pid_t)pid);
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			add_processes(
				openat(dir_fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
				out);
	closedir(dir);
}

static int open_group(const char *path)
{
	static const char *const roots[] = { "", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
					     "/sys/fs/cgroup/systemd/" };

	for (size_t i = 0; i < ARRAY_LEN(roots); i++) {
		AUTO_FREE char *folder = must_format("%s%s", roots[i], path);
		int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (fd >= 0 && faccessat(fd, "cgroup.procs", R_OK, 0) == 0)
			return fd;
		close_indirect(&fd);
	}
	return -1;
}

static int compare_pids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

bool find_cgroup_processes(const char *path, struct pids *out)
{
	AUTO_CLOSE int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int dir_fd = open_group(path);
	struct task_stat stat;
	pid_t last = 0; /* which is also what a process of another pid namespace is listed as */
	size_t kept = 0;

	out->list.len = 0;
	add_processes(dir_fd, out);
	VEC_SORT(&out->list, compare_pids);
	VEC_FOR_EACH (pid, &out->list)
		if (*pid != last && *pid != getpid() &&
		    (task_read_stat(proc_fd, *pid, &stat) < 0 || stat.parent != getpid()))
			last = out->list.items[kept++] = *pid;
	out->list.len = kept;
	return dir_fd >= 0;
}
