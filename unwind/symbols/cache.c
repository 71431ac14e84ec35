#include "unwind/symbols/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/intern.h"
#include "base/output.h"

#define DRAFT_PREFIX "draft-"
#define DRAFT_LIFE_S 600
/* The disk may be the database's. A file must leave this many times its size free. */
#define FREE_SPACE_FACTOR 10

static bool is_owned(int fd, mode_t forbidden)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
	       !(status.st_mode & forbidden);
}

/* Under sudo, HOME may be another user's, in which root must leave nothing. */
static int open_folder(const char *parent, const char *name, int flags)
{
	AUTO_CLOSE int parent_fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int fd = openat(parent_fd, name, flags | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0 || errno != ENOENT || !is_owned(parent_fd, 0))
		return fd;
	mkdirat(parent_fd, name, 0700);
	return openat(parent_fd, name, flags | O_DIRECTORY | O_CLOEXEC);
}

/* NULL if there is none. The XDG specification has relative paths ignored. */
static char *find_cache_home(void)
{
	const char *given = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

	if (given && given[0] == '/')
		return must_strdup(given);
	return home && home[0] == '/' ? must_format("%s/.cache", home) : NULL;
}

static void make_cache_home(const char *path)
{
	struct slice whole = slice_of(path);

	while (slice_ends_with(whole, "/") && whole.len > 1)
		whole.len--;

	const char *name = slice_basename(whole).ptr;
	AUTO_FREE char *parent = must_strndup(path, name - path);
	int fd = open_folder(parent, name, O_PATH);

	close_indirect(&fd);
}

int cache_open(void)
{
	AUTO_FREE char *home = find_cache_home();

	if (!home)
		return -1;
	if (access(home, F_OK) < 0)
		make_cache_home(home);

	int fd = open_folder(home, "stackpmp", O_RDONLY | O_NOFOLLOW);

	if (fd < 0 || is_owned(fd, S_IWGRP | S_IWOTH))
		return fd;
	close(fd);
	return -1;
}

/* No write and no replacement of a file leaves these as they were. */
static void add_identity(struct buf *key, const struct stat *status)
{
	const uint64_t fields[] = { status->st_dev, status->st_ino, status->st_size,
				    status->st_ctim.tv_sec, status->st_ctim.tv_nsec };

	buf_add(key, fields, sizeof(fields));
}

/* Another build of this program may answer differently. */
static void add_program_identity(struct buf *key)
{
	static struct stat program;

	if (!program.st_ino)
		stat("/proc/self/exe", &program);
	buf_add_text(key, VERSION);
	add_identity(key, &program);
}

struct cache_name cache_name_for(const char *ending, const struct binary *const *files,
				 size_t count)
{
	CLEANUP(buf_deinit) struct buf key = { 0 };
	const char *build_id = files[0]->build_id[0] ? files[0]->build_id : "none";
	struct cache_name name;

	add_program_identity(&key);
	for (size_t i = 0; i < count; i++) {
		struct stat status = { 0 };

		if (files[i]) {
			status = files[i]->status;
			buf_add_text(&key, files[i]->build_id);
		}
		add_identity(&key, &status);
	}
	snprintf(name.text, sizeof(name.text), "%.40s-%016" PRIx64 ".%s", build_id,
		 hash_bytes(key.data, key.len), ending);
	return name;
}

int cache_find(int cache_fd, const struct cache_name *name)
{
	struct stat status;

	if (cache_fd < 0 || fstatat(cache_fd, name->text, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(status.st_mode))
		return -1;
	return openat(cache_fd, name->text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

bool cache_remove(int cache_fd, const struct cache_name *name)
{
	return cache_fd >= 0 && unlinkat(cache_fd, name->text, 0) == 0;
}

struct stored_file {
	struct cache_name name;
	uint64_t size;
	time_t last_used;
};

struct inventory {
	VEC(struct stored_file) files;
	uint64_t size;
};

static void add_stored_file(struct inventory *inventory, int cache_fd, const char *name)
{
	struct stored_file file = { 0 };
	struct stat status;

	if (strlen(name) >= sizeof(file.name.text) ||
	    fstatat(cache_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
		return;
	memcpy(file.name.text, name, strlen(name));
	file.size = status.st_size;
	file.last_used = MAX(status.st_atime, status.st_mtime);
	if (slice_starts_with(slice_of(name), DRAFT_PREFIX) &&
	    status.st_mtime + DRAFT_LIFE_S < time(NULL) && cache_remove(cache_fd, &file.name))
		return; /* its writer was killed */
	VEC_PUSH(&inventory->files, file);
	inventory->size += file.size;
}

static int least_recent_first(const void *left, const void *right)
{
	const struct stored_file *a = left, *b = right;

	return COMPARE(a->last_used, b->last_used);
}

static bool make_room(int cache_fd, uint64_t size)
{
	DIR *folder = fdopendir(openat(cache_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	struct inventory inventory = { .size = size };

	if (!folder)
		return false;
	for (struct dirent *entry; (entry = readdir(folder));)
		add_stored_file(&inventory, cache_fd, entry->d_name);
	closedir(folder);
	VEC_SORT(&inventory.files, least_recent_first);

	size_t count = inventory.files.len + 1;

	VEC_FOR_EACH (file, &inventory.files) {
		if ((inventory.size > CACHE_MAX_SIZE || count > CACHE_MAX_FILES) &&
		    cache_remove(cache_fd, &file->name)) {
			inventory.size -= file->size;
			count--;
		}
	}
	VEC_FREE(&inventory.files);
	return inventory.size <= CACHE_MAX_SIZE;
}

bool cache_draft_begin(struct cache_draft *draft, int cache_fd, uint64_t size)
{
	struct statvfs disk;

	if (cache_fd < 0 || size > CACHE_MAX_SIZE / 2 || fstatvfs(cache_fd, &disk) < 0 ||
	    (uint64_t)disk.f_bavail * disk.f_frsize / FREE_SPACE_FACTOR < size ||
	    !make_room(cache_fd, size))
		return false;
	draft->cache_fd = cache_fd;
	snprintf(draft->name, sizeof(draft->name), DRAFT_PREFIX "%d-%" PRIx32, getpid(),
		 (uint32_t)monotonic_ns());
	draft->fd = openat(cache_fd, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return draft->fd >= 0;
}

void cache_draft_end(struct cache_draft *draft, const struct cache_name *name, bool whole)
{
	whole = close(draft->fd) == 0 && whole;
	/* A rename over an old file would make ext4 wait for the disk. */
	if (whole)
		cache_remove(draft->cache_fd, name);
	if (!whole || renameat(draft->cache_fd, draft->name, draft->cache_fd, name->text) < 0)
		unlinkat(draft->cache_fd, draft->name, 0);
}

uint64_t cache_checksum(const struct cache_name *name, const void *bytes, size_t len)
{
	return hash_bytes(bytes, len) ^ hash_bytes(name->text, strlen(name->text));
}

bool cache_read(int cache_fd, const struct cache_name *name, size_t limit, struct buf *content)
{
	AUTO_CLOSE int fd = cache_find(cache_fd, name);
	uint64_t checksum;

	if (fd >= 0 && read(fd, &checksum, sizeof(checksum)) == sizeof(checksum) &&
	    buf_read_fd(content, fd, limit) == 0 &&
	    checksum == cache_checksum(name, buf_text(content), content->len))
		return true;
	buf_clear(content);
	return false;
}

void cache_write(int cache_fd, const struct cache_name *name, struct slice content)
{
	uint64_t checksum = cache_checksum(name, content.ptr, content.len);
	struct cache_draft draft;

	if (cache_draft_begin(&draft, cache_fd, sizeof(checksum) + content.len))
		cache_draft_end(&draft, name,
				write_fully(draft.fd, &checksum, sizeof(checksum)) == 0 &&
					write_fully(draft.fd, content.ptr, content.len) == 0);
}
