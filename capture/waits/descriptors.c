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

bool descriptor_identity(struct descriptor descriptor, struct file_identity *identity)
{
	struct statx status;

	if (statx(AT_FDCWD, path_of(descriptor, "fd").text, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT,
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

bool descriptor_info(struct descriptor descriptor, struct buf *info)
{
	return buf_read_file(info, AT_FDCWD, path_of(descriptor, "fdinfo").text, 16 * MIB) == 0;
}

/* The link's own permissions tell how the file was opened. */
mode_t descriptor_access(struct descriptor descriptor)
{
	struct stat status;

	return lstat(path_of(descriptor, "fd").text, &status) == 0
		       ? status.st_mode & (S_IRUSR | S_IWUSR)
		       : 0;
}

void process_index_deinit(struct process_index *index)
{
	VEC_FOR_EACH (files, &index->by_name)
		VEC_FREE(&files->list);
	VEC_FREE(&index->by_name);
	VEC_FREE(&index->processes);
	interner_deinit(&index->names);
	interner_deinit(&index->infos);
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
		struct open_files *same = VEC_SLOT(&index->by_name, id);

		VEC_PUSH(&same->list, { .descriptor = { .pid = pid, .fd = *fd } });
	}
	VEC_FREE(&fds.list);
}

static void examine(struct process_index *index, struct open_file *file, bool has_path)
{
	CLEANUP(buf_deinit) struct buf info = { 0 };

	file->is_examined = true;
	file->access = descriptor_access(file->descriptor);
	if (has_path && descriptor_identity(file->descriptor, &file->identity) &&
	    descriptor_info(file->descriptor, &info) && status_field(&info, "lock").len)
		file->info = interned(&index->infos, intern(&index->infos, info.data, info.len));
}

void process_index_find(struct process_index *index, struct slice name,
			const struct file_identity *identity, struct open_files *out)
{
	process_index_read_parents(index);
	for (size_t i = 0; !index->has_files && i < index->processes.len; i++)
		read_files_of(index, index->processes.items[i].pid);
	index->has_files = true;
	out->list.len = 0;
	name = slice_basename(name);

	uint32_t id = interner_find(&index->names, name.ptr, name.len);

	if (id == NOT_INTERNED)
		return;
	VEC_FOR_EACH (file, &index->by_name.items[id].list) {
		if (!file->is_examined)
			examine(index, file, identity);
		if (!identity || (file->identity.device == identity->device &&
				  file->identity.inode == identity->inode))
			VEC_PUSH(&out->list, *file);
	}
}
