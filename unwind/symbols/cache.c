#include "unwind/symbols/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/helper.h"
#include "base/intern.h"
#include "base/kernel.h"
#include "base/output.h"

/* Version 0.1.0 wrote files under such names first, and left them if it was killed. */
#define DRAFT_PREFIX "draft-"
#define SECONDS_PER_DAY 86400
#define WATCH_INTERVAL_MS 100
/* For a disk that answers, but slowly. */
#define MAX_WATCH_COUNT 50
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

	if (fstatat(cache_fd, name->text, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(status.st_mode))
		return -1;
	return openat(cache_fd, name->text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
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
	if (slice_starts_with(slice_of(name), DRAFT_PREFIX) && unlinkat(cache_fd, name, 0) == 0)
		return;
	VEC_PUSH(&inventory->files, file);
	inventory->size += file.size;
}

static int least_recent_first(const void *left, const void *right)
{
	const struct stored_file *a = left, *b = right;

	return COMPARE(a->last_used, b->last_used);
}

bool cache_make_room(int cache_fd, uint64_t size, size_t count)
{
	struct statvfs disk;

	if (size > CACHE_MAX_SIZE / 2 || fstatvfs(cache_fd, &disk) < 0 ||
	    (uint64_t)disk.f_bavail * disk.f_frsize / FREE_SPACE_FACTOR < size)
		return false;

	DIR *folder = fdopendir(openat(cache_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	struct inventory inventory = { .size = size };

	if (!folder)
		return false;
	for (struct dirent *entry; (entry = readdir(folder));)
		add_stored_file(&inventory, cache_fd, entry->d_name);
	closedir(folder);
	VEC_SORT(&inventory.files, least_recent_first);
	count += inventory.files.len;
	VEC_FOR_EACH (file, &inventory.files) {
		if ((inventory.size > CACHE_MAX_SIZE || count > CACHE_MAX_FILES) &&
		    unlinkat(cache_fd, file->name.text, 0) == 0) {
			inventory.size -= file->size;
			count--;
		}
	}
	VEC_FREE(&inventory.files);
	return inventory.size <= CACHE_MAX_SIZE;
}

int cache_create(int cache_fd, const struct cache_name *name)
{
	/* Another run may have the old file mapped. */
	unlinkat(cache_fd, name->text, 0);
	return openat(cache_fd, name->text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

uint64_t cache_checksum(const struct cache_name *name, const void *bytes, size_t len)
{
	return hash_bytes(bytes, len) ^ hash_bytes(name->text, strlen(name->text));
}

/* A small file is a checksum and its content. */
#define MAX_STORED_SIZE (sizeof(uint64_t) + CACHE_MAX_SMALL_FILE_SIZE)

struct file_list {
	const struct cache_file *files;
	size_t count;
};

/* Sends each file's length and bytes, as they are. */
static int send_files(void *context, int socket)
{
	const struct file_list *list = context;
	struct buf stored = { 0 }, all = { 0 };
	int cache_fd = cache_open();

	for (size_t i = 0; cache_fd >= 0 && i < list->count; i++) {
		AUTO_CLOSE int fd = cache_find(cache_fd, &list->files[i].name);

		buf_clear(&stored);
		if (fd >= 0)
			buf_read_fd(&stored, fd, MAX_STORED_SIZE);
		buf_add_varint(&all, stored.len);
		buf_add_slice(&all, buf_slice(&stored));
	}
	return write_fully(socket, all.data, all.len) < 0;
}

static int open_without_waiting(int parent_fd, const char *path, uint64_t flags)
{
	struct open_how how = { .flags = flags | O_NOFOLLOW | O_CLOEXEC,
				.resolve = RESOLVE_CACHED };

	return (int)syscall(SYS_openat2, parent_fd, path, &how, sizeof(how));
}

static bool add_file_from_memory(int cache_fd, const struct cache_name *name, struct buf *all)
{
	AUTO_CLOSE int fd =
		open_without_waiting(cache_fd, name->text, O_RDONLY | O_NONBLOCK | O_NOATIME);
	struct stat status;

	if (fd < 0) {
		buf_add_varint(all, 0);
		return errno == ENOENT;
	}
	/* Once a day a helper reads the file, which marks it as recently used. */
	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    (size_t)status.st_size > MAX_STORED_SIZE ||
	    MAX(status.st_atime, status.st_mtime) + SECONDS_PER_DAY < time(NULL))
		return false;
	buf_add_varint(all, status.st_size);

	struct iovec room = { .iov_base = buf_reserve(all, status.st_size),
			      .iov_len = status.st_size };

	if (preadv2(fd, &room, 1, 0, RWF_NOWAIT) != status.st_size)
		return false;
	buf_commit(all, status.st_size);
	return true;
}

/*
 * Yields what send_files() does, if the kernel has it all in memory. That spares a warm run its
 * only fork. It needs Linux 5.12, and a local file system, because an open() on any other asks a
 * server. Only the local ones have the attribute "no dump".
 */
static bool take_files_from_memory(struct file_list list, struct buf *all)
{
	AUTO_FREE char *home = find_cache_home();
	AUTO_FREE char *path = home ? must_format("%s/stackpmp", home) : NULL;
	AUTO_CLOSE int cache_fd =
		path ? open_without_waiting(AT_FDCWD, path, O_PATH | O_DIRECTORY) : -1;
	struct statx folder;
	bool has_all = cache_fd >= 0 &&
		       statx(cache_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &folder) == 0 &&
		       folder.stx_attributes_mask & STATX_ATTR_NODUMP &&
		       is_owned(cache_fd, S_IWGRP | S_IWOTH);

	for (size_t i = 0; has_all && i < list.count; i++)
		has_all = add_file_from_memory(cache_fd, &list.files[i].name, all);
	if (!has_all)
		buf_clear(all);
	return has_all;
}

bool cache_may_have(const struct cache *cache, const struct cache_name *name)
{
	AUTO_FREE char *home = cache->is_in_use ? find_cache_home() : NULL;
	AUTO_FREE char *path = home ? must_format("%s/stackpmp/%s", home, name->text) : NULL;
	AUTO_CLOSE int fd = path ? open_without_waiting(AT_FDCWD, path, O_PATH) : -1;

	/* EAGAIN: the kernel has no such name in memory, as for one that nobody has looked for. */
	return path && (fd >= 0 || (errno != ENOENT && errno != EAGAIN));
}

static int store_files(void *context, int socket)
{
	const struct file_list *list = context;
	int cache_fd = cache_open();
	size_t count = MIN(list->count, CACHE_MAX_FILES);
	uint64_t size = 0;

	for (const struct cache_file *f = list->files; f < list->files + count; f++) {
		unlinkat(cache_fd, f->name.text, 0);
		size += f->content ? sizeof(uint64_t) + f->content->len : 0;
	}
	if (!cache_make_room(cache_fd, size, count))
		return EXIT_FAILURE;
	for (const struct cache_file *f = list->files; f < list->files + count; f++) {
		if (!f->content)
			continue;

		uint64_t checksum = cache_checksum(&f->name, f->content->data, f->content->len);
		AUTO_CLOSE int fd = cache_create(cache_fd, &f->name);

		if (write_fully(fd, &checksum, sizeof(checksum)) == 0)
			write_fully(fd, f->content->data, f->content->len);
	}
	return EXIT_SUCCESS;
}

void cache_give_up(struct cache *cache)
{
	if (cache->is_in_use)
		notice_warn(cache->notices,
			    "a disk does not answer; going on without the cache of names");
	cache->is_in_use = false;
}

/* Collects what the helper sends until it exits. */
static void run_helper(struct cache *cache, int (*run)(void *, int), struct file_list list,
		       struct buf *output)
{
	struct helper_plan plan = {
		.name = "stackpmp-cache", .run = run, .context = &list, .socket_type = SOCK_STREAM
	};
	struct error ignored;
	struct helper h;

	if (!cache->is_in_use || !list.count || helper_start(&h, &plan, &ignored) < 0)
		return;
	for (int watch_count = 0; cache->is_in_use;) {
		int ready = poll(&(struct pollfd){ .fd = h.socket, .events = POLLIN }, 1,
				 WATCH_INTERVAL_MS);

		if (ready > 0) {
			ssize_t count = read(h.socket, buf_reserve(output, 64 * KIB), 64 * KIB);

			if (count <= 0)
				break;
			buf_commit(output, count);
		} else if (helper_is_stuck(&h, CACHE_PATIENCE_NS) ||
			   (!ready && ++watch_count > MAX_WATCH_COUNT)) {
			cache_give_up(cache);
		}
	}
	helper_end(&h);
}

void cache_read(struct cache *cache, const struct cache_file *files, size_t count)
{
	CLEANUP(buf_deinit) struct buf output = { 0 };
	struct file_list list = { .files = files, .count = count };

	if (!cache->is_in_use || !count)
		return;
	if (!take_files_from_memory(list, &output))
		run_helper(cache, send_files, list, &output);
	if (!output.len)
		cache->is_in_use = false;

	struct cursor all = cursor_over(output.data, output.len);

	for (size_t i = 0; i < count; i++) {
		struct slice stored = cursor_slice(&all, cursor_varint(&all));
		struct cursor c = cursor_over(stored.ptr, stored.len);
		uint64_t checksum = cursor_uint(&c, sizeof(checksum));
		struct slice content = cursor_slice(&c, cursor_left(&c));

		if (checksum == cache_checksum(&files[i].name, content.ptr, content.len))
			buf_add_slice(files[i].content, content);
	}
}

void cache_write(struct cache *cache, const struct cache_file *files, size_t count)
{
	CLEANUP(buf_deinit) struct buf output = { 0 };

	run_helper(cache, store_files, (struct file_list){ .files = files, .count = count },
		   &output);
}
