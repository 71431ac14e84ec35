#include "capture/process/process.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "capture/process/access.h"
#include "capture/process/mapped_file.h"
#include "capture/process/perf_map_file.h"
#include "capture/process/task.h"

#define MAX_MAPS_SIZE (1024 * MIB)
#define REFRESH_RETRIES 7

/*
 * /proc/PID/mem, not process_vm_readv(): both wait for the target's memory lock, but only this
 * wait can be ended by a signal, which is how a tracer that holds a thread gives up.
 */
size_t process_read(const struct process *process, uint64_t addr, void *bytes, size_t len)
{
	ssize_t got = pread(process->memory_fd, bytes, len, (off_t)addr);

	return MAX(got, 0);
}

static size_t read_space(struct space *space, uint64_t addr, void *bytes, size_t len)
{
	return process_read(CONTAINER_OF(space, struct process, space), addr, bytes, len);
}

static struct binary *open_binary(struct space *space, const struct region *region)
{
	struct process *process = CONTAINER_OF(space, struct process, space);

	return mapped_file_open(space, process->unwinder, process->live_tid, region);
}

static int open_perf_map(struct space *space)
{
	const struct process *process = CONTAINER_OF(space, struct process, space);

	return perf_map_file_open(process->tasks_fd, process->pid, process->live_fd);
}

static int open_directory(const char *suffix, pid_t pid)
{
	AUTO_FREE char *path = must_format("/proc/%d%s", pid, suffix);

	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int process_open(struct process *process, pid_t pid, struct profile *profile,
		 struct unwinder *unwinder, struct error *err)
{
	CLEANUP(buf_deinit) struct buf status = { 0 };
	AUTO_CLOSE int tasks_fd = open_directory("/task", pid);
	struct task_stat stat = { 0 };

	if (tasks_fd < 0 && errno != ENOENT && errno != ESRCH)
		return error_system(err, errno, "cannot open /proc/%d", pid);
	if (tasks_fd < 0 && access("/proc/self", F_OK) < 0)
		return error_set(err, ENOENT, "/proc is not mounted, so no process can be read");

	int rc = tasks_fd < 0 ? -ESRCH : task_read_status(tasks_fd, pid, &status);
	pid_t leader = (pid_t)status_number(&status, "Tgid");

	if (rc == 0)
		rc = task_read_stat(tasks_fd, leader, &stat);
	if (rc == -ESRCH)
		return error_set(err, ESRCH, "no such process: %d", pid);
	if (rc == -EACCES || rc == -EPERM)
		return explain_refusal(tasks_fd, pid, pid, err);
	if (rc < 0)
		return error_system(err, -rc, "cannot read process %d", pid);
	pid = leader;
	if (stat.flags & TASK_FLAG_KERNEL_THREAD)
		return error_set(err, EINVAL, "%d (%s) is a kernel thread, which has no user stack",
				 pid, stat.name);
	*process = (struct process){
		.pid = pid,
		.name = profile_add_text(profile, stat.name),
		.tasks_fd = open_directory("/task", pid),
		.unwinder = unwinder,
		.live_fd = -1,
		.memory_fd = -1,
		.space = { .arch = arch_of_host(),
			   .profile = profile,
			   .open_binary = open_binary,
			   .open_perf_map = open_perf_map,
			   .read = read_space },
	};
	return 0;
}

void process_close_memory(struct process *process)
{
	close_indirect(&process->live_fd);
	close_indirect(&process->memory_fd);
	process->live_fd = process->memory_fd = -1;
}

void process_close(struct process *process)
{
	process_close_memory(process);
	close_indirect(&process->tasks_fd);
	VEC_FREE(&process->threads.list);
	space_deinit(&process->space);
	buf_deinit(&process->maps);
}

static string_id add_path(struct process *process, struct slice path)
{
	if (slice_ends_with(path, " (deleted)"))
		path.len -= strlen(" (deleted)");
	return profile_add_string(process->space.profile, path);
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
static void add_region(struct process *process, struct slice line)
{
	struct region region = { 0 };
	uint64_t major, minor;

	if (!slice_take_hex(&line, &region.start) || !slice_take(&line, "-") ||
	    !slice_take_hex(&line, &region.end))
		return;

	struct slice permissions = slice_take_word(&line);

	if (permissions.len != 4 || slice_starts_with(permissions, "---") ||
	    !slice_take(&line, " ") || !slice_take_hex(&line, &region.file_off) ||
	    !slice_take(&line, " ") || !slice_take_hex(&line, &major) || !slice_take(&line, ":") ||
	    !slice_take_hex(&line, &minor) || !slice_take(&line, " ") ||
	    !slice_take_decimal(&line, &region.inode))
		return;
	region.device = makedev(major, minor);
	region.is_code = permissions.ptr[2] == 'x';
	while (slice_take(&line, " "))
		;
	if (line.len)
		region.path = add_path(process, line);
	region.is_executable_file = region.path && region.path == process->executable;
	space_add(&process->space, &region);
}

int process_reread_maps(struct process *process)
{
	int rc = buf_read_file(&process->maps, process->live_fd, "maps", MAX_MAPS_SIZE);

	if (rc < 0 || !process->maps.len)
		return rc < 0 && rc != -ENOENT ? rc : -ESRCH;
	space_clear(&process->space);
	for (struct slice rest = buf_slice(&process->maps); rest.len;)
		add_region(process, slice_take_until(&rest, '\n'));
	return 0;
}

/* Through a thread that has exited, /proc shows no memory and no files. */
static int open_program_through(struct process *process, pid_t tid)
{
	char path[PATH_MAX];
	struct task_stat stat;

	process_close_memory(process);
	process->live_tid = tid;

	int rc = task_read_stat(process->tasks_fd, tid, &stat);

	if (rc < 0 || task_has_exited(&stat))
		return rc < 0 ? rc : -ESRCH;
	process->live_fd = open_directory("", tid);
	if (process->live_fd >= 0)
		process->memory_fd = openat(process->live_fd, "mem", O_RDONLY | O_CLOEXEC);
	if (process->memory_fd < 0)
		return errno == ENOENT ? -ESRCH : -errno;

	ssize_t len = readlinkat(process->live_fd, "exe", path, sizeof(path));

	if (len < 0 && errno == ENOENT)
		return -ESRCH;
	process->executable = add_path(process, (struct slice){ path, MAX(len, 0) });
	if (tid == process->pid)
		process->name = profile_add_text(process->space.profile, stat.name);
	return process_reread_maps(process);
}

static bool is_32_bit(const struct process *process)
{
	AUTO_CLOSE int fd = openat(process->live_fd, "exe", O_RDONLY | O_CLOEXEC);
	uint8_t ident[EI_NIDENT];

	return read(fd, ident, sizeof(ident)) == sizeof(ident) && ident[EI_CLASS] == ELFCLASS32;
}

static int open_program(struct process *process)
{
	/* In this order, so that the map holds the stack of every thread in the list. */
	int rc = list_pids(process->tasks_fd, &process->threads);

	if (!is_shortage(rc))
		rc = -ESRCH;
	for (size_t i = 0; rc == -ESRCH && i < process->threads.list.len; i++)
		rc = open_program_through(process, process->threads.list.items[i]);
	return rc;
}

int process_refresh(struct process *process, struct error *err)
{
	int rc = open_program(process);

	/* While threads exit, or one takes over by exec, /proc briefly shows none, or refuses. */
	for (int retry = 0;
	     rc < 0 && !is_shortage(rc) && process->threads.list.len && retry < REFRESH_RETRIES;
	     retry++) {
		usleep(250U << retry);
		rc = open_program(process);
	}
	if (rc == -ESRCH)
		return error_set(err, ESRCH, "process %d has exited", process->pid);
	if (rc == -EACCES || rc == -EPERM)
		return explain_refusal(process->tasks_fd, process->pid, process->live_tid, err);
	if (rc < 0)
		return error_system(err, -rc, "cannot read process %d", process->pid);
	if (is_32_bit(process))
		return error_set(
			err, ENOEXEC,
			"process %d is a 32-bit program, which the native dumper does not read",
			process->pid);
	return 0;
}

bool process_refresh_without_threads(struct process *process)
{
	process->threads.list.len = 0;
	return open_program_through(process, process->pid) == 0 && !is_32_bit(process);
}

size_t process_count_threads(const struct process *process)
{
	struct stat status;

	/* A directory has two links, and one more for each directory in it. */
	return fstat(process->tasks_fd, &status) == 0 && status.st_nlink > 2 ? status.st_nlink - 2
									     : 0;
}

bool process_has_left_program(struct process *process)
{
	char byte;

	/* Address 0 is not mapped, which is an error; memory that is gone reads as empty. */
	return pread(process->memory_fd, &byte, 1, 0) == 0;
}
