#include "base/spool.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/output.h"
#include "base/temp_file.h"

#define BLOCK_SIZE (64 * KIB)

static int map_file(int fd, size_t size, struct slice *bytes, struct error *err)
{
	void *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_NORESERVE, fd, 0);

	if (start == MAP_FAILED)
		return error_system(err, errno, "cannot map it");
	*bytes = (struct slice){ start, size };
	return 0;
}

static int create_nameless_file(const char *folder)
{
	AUTO_FREE char *path = must_format("%s/stackpmp-XXXXXX", folder);
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		return -errno;
	unlink(path);
	return fd;
}

static int append_block(int fd, struct slice block)
{
	if (!block.ptr[0] && memcmp(block.ptr, block.ptr + 1, block.len - 1) == 0)
		return lseek(fd, (off_t)block.len, SEEK_CUR) < 0 ? -errno : 0;
	if (!disk_has_room(fd))
		return -ENOSPC;
	return write_fully(fd, block.ptr, block.len);
}

static int copy_and_map(struct input *in, struct slice *bytes, struct error *err)
{
	const char *folder = temp_folder("/var/tmp");
	AUTO_CLOSE int fd = create_nameless_file(folder);
	int rc = MIN(fd, 0);
	size_t size = 0;

	for (struct slice block; rc == 0 && (block = input_peek(in, BLOCK_SIZE)).len;) {
		block.len = MIN(block.len, BLOCK_SIZE);
		rc = append_block(fd, block);
		input_take(in, block.len);
		size += block.len;
	}
	if (rc == 0 && ftruncate(fd, (off_t)size) < 0)
		rc = -errno;
	if (rc < 0)
		return error_system(err, -rc,
				    "cannot unpack it in %s (TMPDIR names another folder)", folder);
	rc = input_result(in, err);
	return rc < 0 ? rc : map_file(fd, size, bytes, err);
}

int spool_map(struct input *in, struct slice *bytes, struct error *err)
{
	struct stat status;

	if (!in->decoder && fstat(in->fd, &status) == 0 && S_ISREG(status.st_mode) &&
	    lseek(in->fd, 0, SEEK_CUR) == (off_t)in->unread.len)
		return map_file(in->fd, status.st_size, bytes, err);
	return copy_and_map(in, bytes, err);
}

void spool_unmap(struct slice *bytes)
{
	if (bytes->len)
		munmap((void *)bytes->ptr, bytes->len);
}
