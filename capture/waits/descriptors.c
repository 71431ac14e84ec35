#include "capture/waits/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/process/find.h"
#include "capture/process/task.h"

struct proc_path {
	char text[64];
};

static struct proc_path path_of(struct descriptor descriptor, const char *folder)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s/%d", descriptor.pid, folder,
		 descriptor.fd);
	return path;
}

bool descriptor_name(struct descriptor descriptor, struct buf *name)
{
	buf_clear(name);

	ssize_t len =
		readlink(path_of(descriptor, "fd").text, buf_reserve(name, PATH_MAX), PATH_MAX);

	buf_commit(name, MAX(len, 0));
	return len > 0;
}

bool path_identity(const char *path, struct file_identity *identity)
{
	struct statx status;

	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT,
		  STATX_TYPE | STATX_INO | STATX_SIZE, &status) < 0)
		return false;
	*identity = (struct file_identity){
		.device = (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor,
		.inode = status.stx_ino,
		.size = status.stx_size,
		.mode = status.stx_mode,
	};
	return true;
}

bool descriptor_identity(struct descriptor descriptor, struct file_identity *identity)
{
	return path_identity(path_of(descriptor, "fd").text, identity);
}

bool descriptor_info(struct descriptor descriptor, struct buf *info)
{
	return buf_read_file(info, AT_FDCWD, path_of(descriptor, "fdinfo").text, 16 * MIB) == 0;
}

/* The link's own permissions tell how the file was opened. */
static bool has_access(struct descriptor descriptor, mode_t access)
{
	struct stat status;

	return lstat(path_of(descriptor, "fd").text, &status) == 0 && (status.st_mode & access);
}

bool descriptor_can_read(struct descriptor descriptor)
{
	return has_access(descriptor, S_IRUSR);
}

bool descriptor_can_write(struct descriptor descriptor)
{
	return has_access(descriptor, S_IWUSR);
}

void process_index_deinit(struct process_index *index)
{
	VEC_FOR_EACH (descriptors, &index->by_name)
		VEC_FREE(&descriptors->list);
	VEC_FREE(&index->by_name);
	VEC_FREE(&index->processes);
	interner_deinit(&index->names);
	*index = (struct process_index){ 0 };
}

void process_index_read_parents(struct process_index *index)
{
	if (index->has_parents)
		return;

	AUTO_CLOSE int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	pid_t self = getpid();
	struct pids pids = { 0 };
	struct task_stat stat;

	index->has_parents = true;
	list_pids(proc_fd, &pids);
	VEC_FOR_EACH (pid, &pids.list)
		if (*pid != self && task_read_stat(proc_fd, *pid, &stat) == 0 &&
		    stat.parent != self && !(stat.flags & TASK_FLAG_KERNEL_THREAD))
			VEC_PUSH(&index->processes, { .pid = *pid, .parent = stat.parent });
	VEC_FREE(&pids.list);
}

static void read_files_of(struct process_index *index, pid_t pid)
{
	AUTO_FREE char *path = must_format("/proc/%d/fd", pid);
	AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct pids fds = { 0 };

	if (folder < 0) {
		index->has_refusals |= errno == EACCES;
		return;
	}
	list_pids(folder, &fds);
	VEC_FOR_EACH (fd, &fds.list) {
		char number[16], target[PATH_MAX];

		snprintf(number, sizeof(number), "%d", *fd);

		ssize_t len = readlinkat(folder, number, target, sizeof(target));

		if (len <= 0) {
			index->has_refusals |= errno == EACCES;
			continue;
		}

		struct slice name = slice_basename((struct slice){ .ptr = target, .len = len });
		uint32_t id = intern(&index->names, name.ptr, name.len);
		struct descriptors *same = VEC_SLOT(&index->by_name, id);

		VEC_PUSH(&same->list, { .pid = pid, .fd = *fd });
	}
	VEC_FREE(&fds.list);
}

void process_index_find(struct process_index *index, struct slice name,
			const struct file_identity *identity, struct descriptors *out)
{
	process_index_read_parents(index);
	for (size_t i = 0; !index->has_files && i < index->processes.len; i++)
		read_files_of(index, index->processes.items[i].pid);
	index->has_files = true;
	out->list.len = 0;
	name = slice_basename(name);

	uint32_t id = interner_find(&index->names, name.ptr, name.len);
	struct file_identity other;

	if (id == NOT_INTERNED)
		return;
	VEC_FOR_EACH (descriptor, &index->by_name.items[id].list)
		if (!identity ||
		    (descriptor_identity(*descriptor, &other) && other.device == identity->device &&
		     other.inode == identity->inode))
			VEC_PUSH(&out->list, *descriptor);
}
