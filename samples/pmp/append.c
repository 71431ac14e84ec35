/*
 * O_APPEND keeps the chunks of several writers apart. Each holds a shared lock, so whoever gets
 * the exclusive one knows that an unfinished chunk is not one that is being written.
 */
#include "samples/pmp/append.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "samples/pmp/chunk.h"

#define LOCK_TRIES 200
#define LOCK_PAUSE_US 10000

static struct slice read_at(int fd, off_t offset, char *bytes, size_t len)
{
	ssize_t got = pread(fd, bytes, len, offset);

	return (struct slice){ bytes, MAX(got, 0) };
}

/* Where the chunks that follow one another from the start of the file end. */
static off_t end_of_whole_chunks(int fd, off_t size)
{
	char bytes[CHUNK_HEADER_SIZE];
	struct chunk chunk;
	off_t end = 0;

	while (chunk_parse_header(read_at(fd, end, bytes, sizeof(bytes)), &chunk) &&
	       end + CHUNK_HEADER_SIZE + chunk.packed_size <= size)
		end += CHUNK_HEADER_SIZE + chunk.packed_size;
	return end;
}

/* Anything else is left for the reader, which finds the whole chunks within damage. */
static bool is_one_unfinished_chunk(int fd, off_t start, size_t len)
{
	if (!len || len > CHUNK_HEADER_SIZE + MAX_CHUNK_SIZE)
		return false;

	AUTO_FREE char *bytes = must_alloc(len, 1);
	struct slice tail = read_at(fd, start, bytes, len);
	struct chunk chunk;

	if (tail.len != len)
		return false;
	if (len < CHUNK_HEADER_SIZE)
		return chunk_has_signature(tail);
	return chunk_parse_header(tail, &chunk) &&
	       chunk_find_signature((struct slice){ bytes + 1, len - 1 }) == len - 1;
}

static void remove_unfinished_chunk(const struct output *out, int read_fd,
				    const struct notices *notices)
{
	off_t size = lseek(read_fd, 0, SEEK_END), end = end_of_whole_chunks(read_fd, size);

	if (size > 0 && is_one_unfinished_chunk(read_fd, end, size - end) &&
	    ftruncate(out->fd, end) == 0)
		notice_warn(notices, "%s was cut short; removed its last %" PRId64 " bytes",
			    out->name, (int64_t)(size - end));
}

/* The wait is bounded, because the lock may be that of a flock(1) which runs us. */
static void join_writers(int fd)
{
	for (int i = 0; i < LOCK_TRIES && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
	     i++)
		usleep(LOCK_PAUSE_US);
}

static int check_content(const struct output *out, const struct notices *notices, struct error *err)
{
	AUTO_CLOSE int fd = open(out->name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	char head[CHUNK_HEADER_SIZE];

	if (fd < 0)
		return error_system(err, errno, "cannot check what %s holds", out->name);
	if (!chunk_has_signature(read_at(fd, 0, head, sizeof(head))))
		return error_set(err, EINVAL, "cannot append to %s: it is not a .pmp file",
				 out->name);
	if (flock(out->fd, LOCK_EX | LOCK_NB) == 0)
		remove_unfinished_chunk(out, fd, notices);
	return 0;
}

int pmp_open_for_append(struct output *out, const char *path, const struct notices *notices,
			struct error *err)
{
	struct stat status;
	int rc = output_open(out, path, OUTPUT_APPEND, COMPRESSION_NONE, err);

	if (rc < 0)
		return rc;
	if (fstat(out->fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0)
		rc = check_content(out, notices, err);
	if (rc < 0)
		output_abandon(out);
	else
		join_writers(out->fd);
	return rc;
}

int pmp_close_appended(struct output *out, struct error *err)
{
	if (!out->created || out->written || flock(out->fd, LOCK_EX | LOCK_NB) < 0 ||
	    lseek(out->fd, 0, SEEK_END) != 0)
		return output_close(out, err);
	output_abandon(out);
	return 0;
}
