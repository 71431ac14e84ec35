/* A CTF trace is read through babeltrace2's text. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/helper.h"
#include "base/scan.h"
#include "samples/import/import.h"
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

static int start_babeltrace(const char *path, const int output_fds[2], struct helper *helper,
			    struct error *err)
{
	/* A path must not look like an option or a URL. */
	AUTO_FREE char *plain_path = must_format("%s%s", *path == '/' ? "" : "./", path);
	char *argv[] = { "babeltrace2", "convert", "--clock-seconds", "--no-delta", "--color=never",
			 plain_path,	NULL };
	struct helper_plan plan = { .argv = argv,
				    .output_fds = output_fds,
				    .signals = HELPER_SIGNALS_DEFAULT };
	int rc = helper_start(helper, &plan, err);

	if (rc == -ENOENT)
		return error_set(err, ENOENT, "reading a CTF trace needs babeltrace2; install it");
	return rc;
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

static int read_output(const struct import *import, const char *path, struct helper *helper,
		       int out_fd, int complaints_fd, struct error *err)
{
	CLEANUP(buf_deinit) struct buf complaints = { 0 };
	int rc = import_fd(import, out_fd, path, err);

	if (rc < 0 && rc != -ENODATA)
		return rc;
	helper_wait(helper, HELPER_NO_TIME_LIMIT);
	if (lseek(complaints_fd, 0, SEEK_SET) == 0)
		buf_read_fd(&complaints, complaints_fd, MAX_COMPLAINTS_LEN);
	if (rc == 0)
		report_discards(import, path, buf_slice(&complaints));
	if (WIFSIGNALED(helper->status))
		return error_set(err, EIO, "%s: babeltrace2 was ended by signal %d", path,
				 WTERMSIG(helper->status));
	if (helper->status)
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

	if (!holds_trace(AT_FDCWD, path, MAX_DEPTH, &entries_left))
		return error_set(err, EISDIR,
				 "%s is a directory, and holds no CTF trace; name the files in it",
				 path);

	/* A file, so that babeltrace2 never waits for us to read it. */
	AUTO_CLOSE int complaints_fd = memfd_create("babeltrace2", MFD_CLOEXEC);

	if (complaints_fd < 0 || pipe2(pipe_fds, O_CLOEXEC) < 0)
		return error_system(err, errno, "cannot run babeltrace2");

	AUTO_CLOSE int out_fd = pipe_fds[0];
	CLEANUP(helper_end) struct helper helper = { 0 };
	int rc = start_babeltrace(path, (int[]){ pipe_fds[1], complaints_fd }, &helper, err);

	close(pipe_fds[1]);
	return rc < 0 ? error_prefix(err, rc, "%s", path)
		      : read_output(import, path, &helper, out_fd, complaints_fd, err);
}
