/*
 * O_APPEND keeps the writes of several writers apart. Each holds a shared lock, so whoever gets
 * the exclusive one knows that an unfinished end is not one that is being written.
 */
#include "base/append.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

#define LOCK_TRIES 200
#define LOCK_PAUSE_US 10000

/* The wait is bounded, because the lock may be that of a flock(1) which runs us. */
static void join_writers(int fd)
{
	for (int i = 0; i < LOCK_TRIES && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
	     i++)
		usleep(LOCK_PAUSE_US);
}

static int check_content(struct output *out, append_check *check, const struct notices *notices,
			 struct error *err)
{
	AUTO_CLOSE int fd = open(out->name, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return error_system(err, errno, "cannot check what %s holds", out->name);
	return check(out, fd, flock(out->fd, LOCK_EX | LOCK_NB) == 0, notices, err);
}

int open_for_append(struct output *out, const char *path, enum compression compression,
		    append_check *check, const struct notices *notices, struct error *err)
{
	struct stat status;
	int rc = output_open(out, path, OUTPUT_APPEND, compression, err);

	if (rc < 0 || strcmp(path, "-") == 0 || fstat(out->fd, &status) < 0 ||
	    !S_ISREG(status.st_mode))
		return rc;
	out->notices = notices;
	if (status.st_size > 0)
		rc = check_content(out, check, notices, err);
	if (rc < 0)
		output_abandon(out);
	else
		join_writers(out->fd);
	return rc;
}

int close_appended(struct output *out, struct error *err)
{
	int rc = output_sync(out, err);

	if (!out->created || out->written || flock(out->fd, LOCK_EX | LOCK_NB) < 0 ||
	    lseek(out->fd, 0, SEEK_END) != 0)
		return output_close(out, err);
	output_abandon(out);
	return rc;
}
