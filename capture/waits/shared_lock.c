#include "capture/waits/shared_lock.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/process/find.h"

#define MAX_MAPS_SIZE (64 * MIB)

/* 0 if it cannot be told. */
static ino_t pid_namespace_of(pid_t pid)
{
	AUTO_FREE char *path = must_format("/proc/%d/ns/pid", pid);
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : 0;
}

static bool have_one_namespace(pid_t one, pid_t other)
{
	ino_t namespace = pid_namespace_of(one);

	return namespace && namespace == pid_namespace_of(other);
}

/* A fork has its own copy of a lock in the program's data, which others' waits do not change. */
static bool have_same_bytes(struct space *one, uint64_t addr, struct space *other,
			    uint64_t other_addr)
{
	uint32_t words[2][4];

	return one->read(one, addr, words[0], sizeof(words[0])) == sizeof(words[0]) &&
	       other->read(other, other_addr, words[1], sizeof(words[1])) == sizeof(words[1]) &&
	       memcmp(words[0], words[1], sizeof(words[0])) == 0;
}

bool shares_lock(const struct observed_process *process, uint64_t addr,
		 const struct observed_process *other)
{
	const struct region *home = space_region_at(process->space, addr);

	if (!home || !home->inode)
		return false;

	uint64_t file_off = addr - home->start + home->file_off;

	VEC_FOR_EACH (region, &other->space->regions)
		if (region->inode == home->inode && region->device == home->device &&
		    file_off - region->file_off < region->end - region->start &&
		    have_same_bytes(process->space, addr, other->space,
				    region->start + file_off - region->file_off))
			return have_one_namespace(process->pid, other->pid);
	return false;
}

pid_t process_sharing_lock(const struct observed_process *process, uint64_t addr, pid_t owner)
{
	const struct region *home = space_region_at(process->space, addr);

	if (!home || !home->inode || !have_one_namespace(process->pid, getpid()))
		return 0;

	CLEANUP(buf_deinit) struct buf maps = { 0 };
	AUTO_FREE char *path = must_format("/proc/%d/maps", owner);
	AUTO_FREE char *inode = must_format(" %" PRIu64 " ", home->inode);

	buf_read_file(&maps, AT_FDCWD, path, MAX_MAPS_SIZE);
	return strstr(buf_text(&maps), inode) ? process_of_thread(owner) : 0;
}
