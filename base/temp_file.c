#include "base/temp_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>

#include "base/compiler.h"

#define SPARE_DISK_SPACE (256 * MIB)

const char *temp_folder(const char *fallback)
{
	const char *chosen = getenv("TMPDIR");

	return chosen && *chosen ? chosen : fallback;
}

int temp_file_open(void)
{
	return open(temp_folder("/tmp"), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
}

bool disk_has_room(int fd)
{
	struct statvfs disk;

	return fstatvfs(fd, &disk) < 0 || !disk.f_blocks ||
	       (uint64_t)disk.f_bavail * disk.f_frsize >= SPARE_DISK_SPACE;
}
