#include "capture/process/find.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/process/task.h"

#define MAX_COMM_LEN 15

int list_pids(int dir_fd, struct pids *out)
{
	AUTO_FREE char *entries = must_realloc(NULL, 64 * KIB, 1);
	ssize_t len;

	out->list.len = 0;
	lseek(dir_fd, 0, SEEK_SET);
	while ((len = syscall(SYS_getdents64, dir_fd, entries, 64 * KIB)) > 0) {
		for (const char *at = entries; at < entries + len;) {
			struct slice name = slice_of(at + offsetof(struct dirent64, d_name));
			uint16_t entry_len;
			uint64_t pid;

			if (slice_take_decimal(&name, &pid))
				VEC_PUSH(&out->list, (pid_t)pid);
			memcpy(&entry_len, at + offsetof(struct dirent64, d_reclen),
			       sizeof(entry_len));
			at += entry_len;
		}
	}
	return len < 0 ? -errno : 0;
}

/* Empty if it cannot be read. */
static struct slice executable_of(int proc_fd, pid_t pid, char target[PATH_MAX])
{
	char link[32];

	snprintf(link, sizeof(link), "%d/exe", pid);

	ssize_t len = readlinkat(proc_fd, link, target, PATH_MAX);
	struct slice path = { target, MAX(len, 0) };

	if (slice_ends_with(path, " (deleted)"))
		path.len -= strlen(" (deleted)");
	return path;
}

/* A main thread that has exited is a zombie, although the other threads live. */
static bool has_several_threads(int proc_fd, pid_t pid)
{
	CLEANUP(buf_deinit) struct buf status = { 0 };

	task_read_status(proc_fd, pid, &status);
	return status_number(&status, "Threads") > 1;
}

/* The command line is not consulted: reading it waits for the memory lock of every process. */
static bool has_name(int proc_fd, pid_t pid, const char *name)
{
	AUTO_CLOSE int fd = task_open(proc_fd, pid, "comm");
	char comm[64], target[PATH_MAX];
	struct slice executable = executable_of(proc_fd, pid, target);
	ssize_t len = read(fd, comm, sizeof(comm)) - 1;

	if (name[0] == '/')
		return slice_is(executable, name);
	if (executable.len && slice_is(slice_basename(executable), name))
		return true;
	return len > 0 && (size_t)len == MIN(strlen(name), MAX_COMM_LEN) &&
	       memcmp(comm, name, len) == 0 && (strlen(name) <= MAX_COMM_LEN || !executable.len);
}

void find_processes(const char *name, struct pids *out)
{
	AUTO_CLOSE int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_FREE char *resolved = strchr(name, '/') ? realpath(name, NULL) : NULL;
	size_t kept = 0;

	list_pids(proc_fd, out);
	VEC_FOR_EACH (pid, &out->list) {
		struct task_stat stat;

		if (*pid != getpid() && has_name(proc_fd, *pid, resolved ? resolved : name) &&
		    task_read_stat(proc_fd, *pid, &stat) == 0 &&
		    (!task_has_exited(&stat) || has_several_threads(proc_fd, *pid)))
			out->list.items[kept++] = *pid;
	}
	out->list.len = kept;
}

bool is_postmaster(pid_t pid)
{
	AUTO_CLOSE int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct task_stat stat;

	return has_name(proc_fd, pid, POSTGRESQL_NAME) &&
	       task_read_stat(proc_fd, pid, &stat) == 0 &&
	       !has_name(proc_fd, stat.parent, POSTGRESQL_NAME);
}

pid_t process_of_thread(pid_t tid)
{
	CLEANUP(buf_deinit) struct buf status = { 0 };
	AUTO_CLOSE int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	task_read_status(proc_fd, tid, &status);
	return (pid_t)status_number(&status, "Tgid") ?: tid;
}

void find_postmasters(struct pids *out)
{
	size_t kept = 0;

	find_processes(POSTGRESQL_NAME, out);
	VEC_FOR_EACH (pid, &out->list)
		if (is_postmaster(*pid))
			out->list.items[kept++] = *pid;
	out->list.len = kept;
}

void describe_process(pid_t pid, struct buf *out)
{
	AUTO_FREE char *path = must_format("/proc/%d/cmdline", pid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char line[160];
	ssize_t len = read(fd, line, sizeof(line));

	for (ssize_t i = 0; i < len; i++)
		if (!line[i])
			line[i] = ' ';
	buf_add_slice(out, slice_trim((struct slice){ line, MAX(len, 0) }));
}
