#include "samples/pmp/append.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "samples/pmp/chunk.h"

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

static int check_content(struct output *out, int read_fd, bool is_alone,
			 const struct notices *notices, struct error *err)
{
	char head[CHUNK_HEADER_SIZE];

	if (!chunk_has_signature(read_at(read_fd, 0, head, sizeof(head))))
		return error_set(err, EINVAL, "cannot append to %s: it is not a .pmp file",
				 out->name);
	if (is_alone)
		remove_unfinished_chunk(out, read_fd, notices);
	return 0;
}

int pmp_open_for_append(struct output *out, const char *path, const struct notices *notices,
			struct error *err)
{
	return open_for_append(out, path, COMPRESSION_NONE, check_content, notices, err);
}
