#include "cmd/serve/saving/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/output.h"
#include "base/vec.h"

#define SAMPLES_DRAFT ".stackpmp-draft-samples"
#define TEXT_DRAFT ".stackpmp-draft-text"
#define DIGITS_3 "[0-9][0-9][0-9]"
#define OWN_NAME                                                                                   \
	"stackpmp-[0-9][0-9]" DIGITS_3 DIGITS_3 "T" DIGITS_3 DIGITS_3 "." DIGITS_3 "Z-+([a-z])"
#define ENDING_LEN 4

struct own_file {
	char *name;
	uint64_t size;
};

struct own_files {
	VEC(struct own_file) list;
	uint64_t size;
};

static void make_folders(const char *path)
{
	AUTO_FREE char *part = must_strdup(path);

	for (char *slash = part; (slash = strchr(slash + 1, '/')) && slash[strspn(slash, "/")];) {
		*slash = '\0';
		mkdir(part, 0755);
		*slash = '/';
	}
}

static void remove_drafts(const struct store *store)
{
	unlinkat(store->dir_fd, SAMPLES_DRAFT, 0);
	unlinkat(store->dir_fd, TEXT_DRAFT, 0);
}

int store_open(struct store *store, const char *path, uint64_t max_size, struct error *err)
{
	*store = (struct store){ .path = path, .max_size = max_size, .dir_fd = -1, .lock_fd = -1 };
	make_folders(path);
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return error_system(err, errno, "cannot create %s", path);
	store->dir_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store->dir_fd < 0 || faccessat(store->dir_fd, ".", W_OK, AT_EACCESS) < 0)
		return error_system(err, errno, "cannot save in %s", path);
	/* A descriptor of its own, so that a save that is still dying does not hold the lock. */
	store->lock_fd = openat(store->dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (flock(store->lock_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return error_set(err, EBUSY,
				 "another stackpmp serve saves in %s; give each its own --dir",
				 path);
	return 0;
}

void store_close(struct store *store)
{
	close_indirect(&store->dir_fd);
	close_indirect(&store->lock_fd);
}

char *store_name(int64_t time_ns, const char *cause)
{
	char text[32];
	struct tm utc;

	strftime(text, sizeof(text), "%Y%m%dT%H%M%S",
		 gmtime_r(&(time_t){ time_ns / NS_PER_S }, &utc));
	return must_format("stackpmp-%s.%03dZ-%s", text, (int)(time_ns % NS_PER_S / NS_PER_MS),
			   cause);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct own_file *)a)->name, ((const struct own_file *)b)->name);
}

/* Oldest first. */
static void list_own_files(const struct store *store, struct own_files *files)
{
	DIR *dir = fdopendir(openat(store->dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	struct stat status;

	if (!dir)
		return;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		if (fnmatch(OWN_NAME ".@(pmp|txt)", entry->d_name, FNM_EXTMATCH) != 0 ||
		    fstatat(store->dir_fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISREG(status.st_mode))
			continue;
		VEC_PUSH(&files->list,
			 { .name = must_strdup(entry->d_name), .size = status.st_size });
		files->size += status.st_size;
	}
	closedir(dir);
	VEC_SORT(&files->list, compare_names);
}

static bool belongs_to(const char *file_name, const char *name, size_t name_len)
{
	return strlen(file_name) == name_len + ENDING_LEN &&
	       strncmp(file_name, name, name_len) == 0;
}

static void remove_oldest(const struct store *store, const char *spared)
{
	struct own_files files = { 0 };
	const char *removed = NULL;

	list_own_files(store, &files);
	VEC_FOR_EACH (file, &files.list) {
		bool is_left_over =
			removed && belongs_to(file->name, removed, strlen(removed) - ENDING_LEN);

		if ((files.size > store->max_size || is_left_over) &&
		    !belongs_to(file->name, spared, strlen(spared)) &&
		    unlinkat(store->dir_fd, file->name, 0) == 0) {
			files.size -= file->size;
			removed = file->name;
		}
	}
	VEC_FOR_EACH (file, &files.list)
		free(file->name);
	VEC_FREE(&files.list);
}

/* O_EXCL follows no link that someone else has put there. */
static int write_draft(const struct store *store, const char *draft, struct slice bytes)
{
	AUTO_CLOSE int fd =
		openat(store->dir_fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int rc = fd < 0 ? -errno : write_fully(fd, bytes.ptr, bytes.len);

	return rc == 0 && fsync(fd) < 0 ? -errno : rc;
}

/* The samples come last, so whoever waits for them finds the text too. */
static int publish_drafts(const struct store *store, const char *name)
{
	AUTO_FREE char *samples = must_format("%s.pmp", name), *text = must_format("%s.txt", name);
	int dir_fd = store->dir_fd;

	if (renameat(dir_fd, TEXT_DRAFT, dir_fd, text) < 0)
		return -errno;

	int rc = renameat(dir_fd, SAMPLES_DRAFT, dir_fd, samples) < 0 ? -errno : 0;

	if (rc < 0)
		unlinkat(dir_fd, text, 0);
	fsync(dir_fd);
	return rc;
}

static bool is_in_place(const struct store *store)
{
	struct stat held, named;

	return fstat(store->dir_fd, &held) == 0 && stat(store->path, &named) == 0 &&
	       held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

int store_add(const struct store *store, const char *name, struct slice samples, struct slice text,
	      struct error *err)
{
	CLEANUP(store_close) struct store anew = { .dir_fd = -1, .lock_fd = -1 };

	/* Whoever tidies up may remove or move the folder, months before the stall. */
	if (!is_in_place(store) && store_open(&anew, store->path, store->max_size, err) == 0)
		store = &anew;
	remove_drafts(store);

	int rc = write_draft(store, SAMPLES_DRAFT, samples);

	if (rc == 0)
		rc = write_draft(store, TEXT_DRAFT, text);
	if (rc == 0)
		rc = publish_drafts(store, name);
	remove_drafts(store);
	remove_oldest(store, name);
	return rc < 0 ? error_system(err, -rc, "cannot save %s/%s.pmp", store->path, name) : 0;
}
