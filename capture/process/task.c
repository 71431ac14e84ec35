#include "capture/process/task.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/intern.h"

int task_open(int tasks_fd, pid_t tid, const char *name)
{
	char path[48];

	snprintf(path, sizeof(path), "%d/%s", tid, name);

	int fd = openat(tasks_fd, path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		return fd;
	if (errno != ENOENT)
		return -errno;
	/* A kernel that lacks the file, such as gVisor, lacks it for us too. */
	snprintf(path, sizeof(path), "/proc/self/%s", name);

	AUTO_CLOSE int own = openat(AT_FDCWD, path, O_PATH | O_CLOEXEC);

	return own < 0 && errno == ENOENT && access("/proc/self", F_OK) == 0 ? -ENOSYS : -ESRCH;
}

int task_file(struct task_files *files, enum task_file file)
{
	static const char *const names[] = {
		[TASK_SCHEDSTAT] = "schedstat", [TASK_SYSCALL] = "syscall", [TASK_STAT] = "stat"
	};

	if (files->fds_plus_one[file])
		return files->fds_plus_one[file] - 1;

	int fd = task_open(files->tasks_fd, files->tid, names[file]);

	files->fds_plus_one[file] = MAX(fd + 1, 0);
	if (files->open_count)
		*files->open_count += fd >= 0;
	return fd;
}

void task_files_close(struct task_files *files)
{
	for (size_t file = 0; file < TASK_FILE_COUNT; file++) {
		if (!files->fds_plus_one[file])
			continue;
		close(files->fds_plus_one[file] - 1);
		files->fds_plus_one[file] = 0;
		if (files->open_count)
			--*files->open_count;
	}
}

/* The kernel makes each of these short files in one piece, so one read is enough. */
static int read_short_file(int fd, char *bytes, size_t size, struct slice *text)
{
	ssize_t len = fd < 0 ? fd : pread(fd, bytes, size, 0);

	*text = (struct slice){ bytes, MAX(len, 0) };
	if (len >= 0)
		return 0;
	return fd < 0 ? fd : -errno;
}

static uint64_t take_decimal_word(struct slice *text)
{
	struct slice word = slice_take_word(text);
	uint64_t value = 0;

	slice_take_decimal(&word, &value);
	return value;
}

static uint64_t take_hex_word(struct slice *text)
{
	struct slice word = slice_take_word(text);
	uint64_t value = 0;

	slice_take_hex(&word, &value);
	return value;
}

int task_read_stat(int tasks_fd, pid_t tid, struct task_stat *stat)
{
	AUTO_CLOSE int fd = task_open(tasks_fd, tid, "stat");

	return task_read_open_stat(fd, stat);
}

int task_read_open_stat(int stat_fd, struct task_stat *stat)
{
	enum { FIELD_PARENT = 4, FIELD_FLAGS = 9, FIELD_CPU = 39 };
	char bytes[1024];
	struct slice text;
	int rc = read_short_file(stat_fd, bytes, sizeof(bytes), &text);

	if (rc < 0)
		return rc;

	/* The name may hold any byte, parentheses too. */
	const char *open = memchr(text.ptr, '(', text.len);
	const char *close = memrchr(text.ptr, ')', text.len);

	if (!open || !close || close < open || slice_end(text) - close < 3)
		return -ESRCH;
	*stat = (struct task_stat){ .state = close[2] };
	memcpy(stat->name, open + 1, MIN((size_t)(close - open - 1), sizeof(stat->name) - 1));
	text = slice_between(close + 3, slice_end(text));
	for (int field = FIELD_PARENT; field <= FIELD_CPU; field++) {
		uint64_t value = take_decimal_word(&text);

		if (field == FIELD_PARENT)
			stat->parent = (pid_t)value;
		else if (field == FIELD_FLAGS)
			stat->flags = value;
		else if (field == FIELD_CPU)
			stat->cpu = (int)value;
	}
	return 0;
}

bool task_has_exited(const struct task_stat *stat)
{
	return stat->state == 'Z' || stat->state == 'X';
}

int task_read_status(int tasks_fd, pid_t tid, struct buf *status)
{
	AUTO_CLOSE int fd = task_open(tasks_fd, tid, "status");

	buf_clear(status);
	return fd < 0 ? fd : buf_read_fd(status, fd, MIB);
}

struct slice status_field(const struct buf *status, const char *name)
{
	for (struct slice rest = buf_slice(status); rest.len;) {
		struct slice line = slice_take_until(&rest, '\n');

		if (slice_take(&line, name) && slice_take(&line, ":"))
			return slice_trim(line);
	}
	return slice_of("");
}

uint64_t status_number(const struct buf *status, const char *name)
{
	struct slice value = status_field(status, name);

	return take_decimal_word(&value);
}

int task_read_syscall(int tasks_fd, pid_t tid, struct task_syscall *syscall)
{
	AUTO_CLOSE int fd = task_open(tasks_fd, tid, "syscall");

	return task_read_open_syscall(fd, syscall);
}

int task_read_open_syscall(int syscall_fd, struct task_syscall *syscall)
{
	char bytes[256];
	struct slice text;
	int rc = read_short_file(syscall_fd, bytes, sizeof(bytes), &text);

	if (rc < 0)
		return rc;
	if (slice_starts_with(text, "running"))
		return -EBUSY;
	*syscall = (struct task_syscall){ .number = NO_SYSCALL };
	if (slice_starts_with(text, "-")) {
		slice_take_word(&text);
	} else {
		syscall->number = (long)take_decimal_word(&text);
		for (size_t i = 0; i < SYSCALL_ARG_COUNT; i++)
			syscall->args[i] = take_hex_word(&text);
	}
	syscall->sp = take_hex_word(&text);
	syscall->pc = take_hex_word(&text);
	return 0;
}

/* schedstat counts switches in. Its times go into the digest too, against a reused thread id. */
uint64_t task_progress(uint64_t run_time, uint64_t run_delay, uint64_t run_count)
{
	const uint64_t numbers[] = { run_time, run_delay, run_count };

	return run_count ? hash_bytes(numbers, sizeof(numbers)) | 1 : 0;
}

static bool read_schedstat(int fd, uint64_t *progress)
{
	char bytes[96];
	struct slice text;

	if (read_short_file(fd, bytes, sizeof(bytes), &text) < 0)
		return false;

	uint64_t run_time = take_decimal_word(&text), run_delay = take_decimal_word(&text);

	*progress = task_progress(run_time, run_delay, take_decimal_word(&text));
	return *progress;
}

static int read_switches_out(const struct run_watch *watch, uint64_t *progress)
{
	CLEANUP(buf_deinit) struct buf status = { 0 };
	int rc = task_read_status(watch->tasks_fd, watch->tid, &status);

	if (rc == 0)
		*progress = 1 + status_number(&status, "voluntary_ctxt_switches") +
			    status_number(&status, "nonvoluntary_ctxt_switches");
	return rc;
}

static int read_first_progress(struct run_watch *watch)
{
	if (read_schedstat(watch->schedstat_fd, &watch->progress))
		return 0;
	run_watch_stop(watch);
	return read_switches_out(watch, &watch->progress);
}

int run_watch_start(struct run_watch *watch, int tasks_fd, pid_t tid)
{
	*watch = (struct run_watch){ .tasks_fd = tasks_fd,
				     .tid = tid,
				     .schedstat_fd = task_open(tasks_fd, tid, "schedstat") };
	return read_first_progress(watch);
}

int run_watch_start_open(struct run_watch *watch, struct task_files *files)
{
	*watch = (struct run_watch){ .tasks_fd = files->tasks_fd,
				     .tid = files->tid,
				     .schedstat_fd = task_file(files, TASK_SCHEDSTAT),
				     .borrows_fd = true };
	return read_first_progress(watch);
}

void run_watch_stop(struct run_watch *watch)
{
	if (!watch->borrows_fd)
		close_indirect(&watch->schedstat_fd);
	watch->schedstat_fd = -1;
}

bool run_watch_is_exact(const struct run_watch *watch)
{
	return watch->schedstat_fd >= 0;
}

bool run_watch_unmoved(struct run_watch *watch)
{
	struct task_syscall syscall;
	uint64_t progress;

	if (run_watch_is_exact(watch))
		return read_schedstat(watch->schedstat_fd, &progress) &&
		       progress == watch->progress;
	/* A thread that woke and is still on a CPU has not switched out yet. */
	return task_read_syscall(watch->tasks_fd, watch->tid, &syscall) == 0 &&
	       read_switches_out(watch, &progress) == 0 && progress == watch->progress;
}
