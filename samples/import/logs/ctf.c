/* A CTF trace is read through babeltrace2's text. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/scan.h"
#include "samples/import/logs/babeltrace.h"
#include "samples/import/logs/logs.h"

/* LTTng writes SESSION/ust/uid/UID/64-bit/metadata. */
#define MAX_DEPTH 6
/* babeltrace2 searches all that is below a folder, which must not be a whole disk by mistake. */
#define MAX_ENTRIES 10000
#define MAX_COMPLAINTS_LEN (64 * MIB)

static bool holds_trace(int parent_fd, const char *name, int depth, size_t *entries_left)
{
	int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return false;

	bool found = fstatat(fd, "metadata", &status, 0) == 0 && S_ISREG(status.st_mode);
	DIR *folder = fdopendir(fd);

	if (!folder) {
		close(fd);
		return found;
	}
	for (struct dirent *entry; !found && depth && *entries_left && (entry = readdir(folder));) {
		--*entries_left;
		found = entry->d_name[0] != '.' &&
			holds_trace(fd, entry->d_name, depth - 1, entries_left);
	}
	closedir(folder);
	return found;
}

static int start_babeltrace(const char *path, int out_fd, int complaints_fd, pid_t *pid,
			    struct error *err)
{
	/* A path must not look like an option or a URL. */
	AUTO_FREE char *plain_path = must_format("%s%s", *path == '/' ? "" : "./", path);
	const char *argv[] = { "babeltrace2", "convert",       "--clock-seconds",
			       "--no-delta",  "--color=never", plain_path,
			       NULL };
	posix_spawn_file_actions_t actions;

	if (posix_spawn_file_actions_init(&actions) != 0 ||
	    posix_spawn_file_actions_adddup2(&actions, out_fd, STDOUT_FILENO) != 0 ||
	    posix_spawn_file_actions_adddup2(&actions, complaints_fd, STDERR_FILENO) != 0)
		out_of_memory();

	int code = posix_spawnp(pid, argv[0], &actions, NULL, (char **)argv, environ);

	posix_spawn_file_actions_destroy(&actions);
	if (code == ENOENT)
		return error_set(err, code, "reading a CTF trace needs babeltrace2; install it");
	return code ? error_system(err, code, "cannot run babeltrace2") : 0;
}

static void report_discards(const struct import *import, const char *path, struct slice complaints)
{
	uint64_t counts[FLAW_KINDS] = { 0 }, count;
	enum flaw flaw;

	while (complaints.len)
		if (parse_discard_warning(slice_take_until(&complaints, '\n'), &flaw, &count))
			counts[flaw] += MIN(count, INT64_MAX - counts[flaw]);
	for (flaw = 0; flaw < FLAW_KINDS; flaw++) {
		if (!counts[flaw])
			continue;
		notice_warn(import->notices, "%s: %s: %" PRIu64, path, flaw_name(flaw),
			    counts[flaw]);
		emit_flaw_count(import, flaw, counts[flaw]);
	}
}

static int read_output(const struct import *import, const char *path, pid_t pid, int out_fd,
		       int complaints_fd, struct error *err)
{
	CLEANUP(buf_deinit) struct buf complaints = { 0 };
	int rc = import_fd(import, out_fd, path, err), status = 0;
	bool read_all = rc == 0 || rc == -ENODATA;

	if (!read_all)
		kill(pid, SIGKILL);
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		continue;
	if (!read_all)
		return rc;
	if (lseek(complaints_fd, 0, SEEK_SET) == 0)
		buf_read_fd(&complaints, complaints_fd, MAX_COMPLAINTS_LEN);
	if (rc == 0)
		report_discards(import, path, buf_slice(&complaints));
	if (WIFSIGNALED(status))
		return error_set(err, EIO, "%s: babeltrace2 was ended by signal %d", path,
				 WTERMSIG(status));
	if (status)
		return error_set(err, EIO,
				 "%s: babeltrace2 failed: Run it on this folder to see why", path);
	if (rc < 0)
		return error_set(err, ENODATA,
				 "%s: the trace holds no callback or message of ROS 2", path);
	return 0;
}

int import_ctf_folder(const struct import *import, const char *path, struct error *err)
{
	size_t entries_left = MAX_ENTRIES;
	int pipe_fds[2];
	pid_t pid;

	if (!holds_trace(AT_FDCWD, path, MAX_DEPTH, &entries_left))
		return error_set(err, EISDIR,
				 "%s is a directory, and holds no CTF trace; name the files in it",
				 path);

	/* A file, so that babeltrace2 never waits for us to read it. */
	AUTO_CLOSE int complaints_fd = memfd_create("babeltrace2", MFD_CLOEXEC);

	if (complaints_fd < 0 || pipe2(pipe_fds, O_CLOEXEC) < 0)
		return error_system(err, errno, "cannot run babeltrace2");

	AUTO_CLOSE int out_fd = pipe_fds[0];
	int rc = start_babeltrace(path, pipe_fds[1], complaints_fd, &pid, err);

	close(pipe_fds[1]);
	return rc < 0 ? error_prefix(err, rc, "%s", path)
		      : read_output(import, path, pid, out_fd, complaints_fd, err);
}
