#include "capture/process/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "capture/process/memory_image.h"

#define MAX_VDSO_SIZE MIB

struct owner {
	struct space *space;
	struct unwinder *unwinder;
	pid_t tid;
};

static const char *path_of(const struct owner *owner, const struct region *region)
{
	return profile_text(owner->space->profile, region->path);
}

/* The kernel gives every 64-bit process the same vDSO. Returns the bytes that were copied. */
static size_t copy_own_vdso(void *image, size_t size)
{
	struct iovec to = { .iov_base = image, .iov_len = size };
	struct iovec from = { .iov_base = (void *)getauxval(AT_SYSINFO_EHDR), .iov_len = size };
	ssize_t copied = process_vm_readv(getpid(), &to, 1, &from, 1, 0);

	return MAX(copied, 0);
}

struct binary *mapped_vdso_open(struct unwinder *unwinder, struct space *space,
				const struct region *region)
{
	size_t mapped = MIN(region->end - region->start, MAX_VDSO_SIZE);
	void *image = must_alloc(mapped, 1);
	size_t size = space ? space->read(space, region->start, image, mapped) : 0;
	struct error ignored;

	/* A recording may come to a process's samples after its end. */
	if (!size && region->start > UINT32_MAX)
		size = copy_own_vdso(image, mapped);

	struct binary **slot = unwinder_binary_slot(unwinder, image, size);

	if (!*slot)
		binary_open_image(image, size, "[vdso]", -1, slot, &ignored);
	else
		free(image);
	return *slot;
}

/* The first page holds the ELF header, the program headers and the build id. */
static bool begins_like_mapping(const struct owner *owner, const struct region *region,
				const struct binary *binary)
{
	const struct region *first = first_region_of_file(owner->space, region);
	uint8_t page[FIRST_PAGE_SIZE];
	size_t len = MIN(sizeof(page), binary->size);
	/* An image has a section table of its own, which its ELF header points to. */
	size_t from = binary->fd < 0 ? sizeof(Elf64_Ehdr) : 0;

	return first && owner->space->read(owner->space, first->start, page, len) == len &&
	       memcmp(page + from, binary->bytes + from, len - from) == 0;
}

/* On overlayfs and btrfs, the device and inode in the map can differ from the file's. */
static bool is_mapped_file(const struct owner *owner, const struct region *region,
			   const struct binary *binary)
{
	struct stat status;

	return (fstat(binary->fd, &status) == 0 && status.st_ino == region->inode &&
		status.st_dev == region->device) ||
	       (binary->build_id[0] && begins_like_mapping(owner, region, binary));
}

/* Whether the link leads to a file that has taken the region's place since the map was read. */
static bool is_successor(const struct owner *owner, const struct region *region, const char *link,
			 int fd)
{
	const char *path = path_of(owner, region);
	char target[PATH_MAX];
	struct stat status;

	if (fstat(fd, &status) == 0 && status.st_dev == region->device)
		return status.st_ino != region->inode;

	ssize_t len = readlink(link, target, sizeof(target));

	/* The map escapes a line feed in a path. */
	return len > 0 && !strchr(path, '\\') &&
	       !slice_starts_with((struct slice){ target, len }, path);
}

/* These links lead to the file itself, even a deleted one. map_files needs CAP_SYS_ADMIN. */
static int open_by_link(const struct owner *owner, const struct region *region)
{
	AUTO_FREE char *mapping = must_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, owner->tid,
					      region->start, region->end);
	AUTO_FREE char *executable = must_format("/proc/%d/exe", owner->tid);
	int fd = open_regular_file(-1, mapping);

	if (fd >= 0 && is_successor(owner, region, mapping, fd)) {
		close(fd);
		return -1;
	}
	return fd < 0 && region->is_executable_file ? open_regular_file(-1, executable) : fd;
}

static struct binary *open_file(const struct owner *owner, const struct region *region, int root_fd)
{
	const char *path = path_of(owner, region);
	struct binary *binary = NULL;
	struct error ignored;
	int fd = open_by_link(owner, region);

	if (fd >= 0) {
		binary_open_fd(fd, path, root_fd, &binary, &ignored);
		return binary;
	}
	fd = root_fd < 0 ? -1 : open_regular_file(root_fd, path);
	if (fd < 0 || binary_open_fd(fd, path, root_fd, &binary, &ignored) < 0)
		return NULL;
	if (is_mapped_file(owner, region, binary))
		return binary;
	binary_destroy(binary);
	return NULL;
}

static struct binary *open_image(const struct owner *owner, const struct region *region,
				 int root_fd)
{
	struct binary *binary = NULL;
	struct error ignored;
	size_t size;
	void *image = memory_image_read(owner->space, region, &size);

	if (image)
		binary_open_image(image, size, path_of(owner, region), root_fd, &binary, &ignored);
	return binary;
}

/* An inode number is not reused while we hold the file open, which we do not for an image. */
static bool is_current(const struct owner *owner, const struct region *region,
		       const struct binary *binary)
{
	return binary->fd < 0 ? begins_like_mapping(owner, region, binary)
			      : !binary_was_rewritten(binary);
}

static struct binary **slot_of(const struct owner *owner, const struct region *region)
{
	for (uint64_t version = 0;; version++) {
		const uint64_t key[] = { region->device, region->inode, region->path, version };
		struct binary **slot = unwinder_binary_slot(owner->unwinder, key, sizeof(key));

		if (!*slot || is_current(owner, region, *slot))
			return slot;
	}
}

/* Its mapping is enough for stacks. Debug files in its own root are lost to it. */
static void give_up_descriptors(struct binary *binary)
{
	close_indirect(&binary->fd);
	close_indirect(&binary->root_fd);
	binary->fd = binary->root_fd = -1;
}

struct binary *mapped_file_open(struct space *space, struct unwinder *unwinder, pid_t tid,
				const struct region *region)
{
	const struct owner *owner =
		&(struct owner){ .space = space, .unwinder = unwinder, .tid = tid };

	if (strcmp(path_of(owner, region), "[vdso]") == 0)
		return mapped_vdso_open(owner->unwinder, owner->space, region);
	if (!region->inode)
		return NULL;

	struct binary **slot = slot_of(owner, region);

	if (!*slot) {
		AUTO_FREE char *root = must_format("/proc/%d/root", tid);
		int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

		*slot = open_file(owner, region, root_fd);
		if (!*slot)
			*slot = open_image(owner, region, root_fd);
		if (!*slot)
			close_indirect(&root_fd);
		else if (descriptor_is_scarce(MAX(root_fd, (*slot)->fd), DESCRIPTOR_HELPFUL))
			give_up_descriptors(*slot);
	}
	return *slot;
}
