#include "unwind/symbols/debuginfod.h"

#ifdef WITHOUT_DEBUGINFOD

void debuginfod_deinit(struct debuginfod *d)
{
}

struct binary *debuginfod_fetch(struct debuginfod *d, const char *build_id, const char *path)
{
	if (!d->has_given_up)
		notice_warn(d->notices, "this build has no debuginfod; use --debug-dir");
	d->has_given_up = true;
	return NULL;
}

#else

#include <dlfcn.h>
#include <unistd.h>

#include "base/clock.h"

#define LIBRARY "libdebuginfod.so.1"
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

/* The library's interface, which is stable. Declared here so that building needs none of it. */
typedef int progress_function(void *client, long done, long total);

struct debuginfod_connection {
	void *(*begin)(void);
	void (*end)(void *client);
	int (*find_debuginfo)(void *client, const char *build_id, int len, char **path);
	void (*set_progressfn)(void *client, progress_function *progress);
	void *client;
};

/* The one download that is under way. Old versions of the library pass no context. */
static struct {
	const struct notices *notices;
	const char *path;
	int64_t deadline_ns, next_report_ns;
} download;

/* Called about once a second while a server is silent. Anything but 0 ends the download. */
static int on_progress(void *client, long done, long total)
{
	const char *name = slice_basename(slice_of(download.path)).ptr;
	int64_t now = monotonic_ns();

	if (now >= download.next_report_ns) {
		download.next_report_ns = now + PROGRESS_INTERVAL_NS;
		if (total > 0)
			notice_progress(download.notices, "debuginfod: %s, %.1f of %.1f MB", name,
					(double)done / 1e6, (double)total / 1e6);
		else
			notice_progress(download.notices, "debuginfod: asking for %s", name);
	}
	return now >= download.deadline_ns;
}

static struct debuginfod_connection *begin_connection(void)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);

	if (!library)
		return NULL;

	struct debuginfod_connection connection = {
		.begin = dlsym(library, "debuginfod_begin"),
		.end = dlsym(library, "debuginfod_end"),
		.find_debuginfo = dlsym(library, "debuginfod_find_debuginfo"),
		.set_progressfn = dlsym(library, "debuginfod_set_progressfn")
	};

	if (connection.begin && connection.end && connection.find_debuginfo &&
	    connection.set_progressfn)
		connection.client = connection.begin();
	if (!connection.client)
		return NULL;
	connection.set_progressfn(connection.client, on_progress);
	return memcpy(must_alloc(1, sizeof(connection)), &connection, sizeof(connection));
}

void debuginfod_deinit(struct debuginfod *d)
{
	if (d->connection)
		d->connection->end(d->connection->client);
	free(d->connection);
}

/*
 * The library notes a download that was ended as "no server has it", by an empty file in its
 * cache. Another try with more time would then get nothing for ten minutes.
 */
static void forget_miss(const char *build_id)
{
	static const struct {
		const char *variable, *folder;
	} caches[] = { { "DEBUGINFOD_CACHE_PATH", "" },
		       { "XDG_CACHE_HOME", "/debuginfod_client" },
		       { "HOME", "/.cache/debuginfod_client" },
		       { "HOME", "/.debuginfod_client_cache" } };
	struct stat status;

	for (size_t i = 0; i < ARRAY_LEN(caches); i++) {
		const char *base = getenv(caches[i].variable);
		AUTO_FREE char *note = must_format("%s%s/%s/debuginfo", base ? base : "",
						   caches[i].folder, build_id);

		if (base && lstat(note, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size)
			unlink(note);
	}
}

/* Returns a descriptor, or a negative errno. */
static int download_file(struct debuginfod *d, const char *build_id, const char *path, char **file)
{
	download.notices = d->notices;
	download.path = path;
	download.deadline_ns = monotonic_ns() + d->time_left_ns;
	download.next_report_ns = 0;

	int fd = d->connection->find_debuginfo(d->connection->client, build_id, 0, file);

	d->time_left_ns = download.deadline_ns - monotonic_ns();
	notice_progress_end(d->notices);
	if (fd < 0 && d->time_left_ns <= 0)
		forget_miss(build_id);
	return fd;
}

/* One failure is enough: the other files would come from the same servers. */
static void give_up(struct debuginfod *d, const char *path, int code)
{
	d->has_given_up = true;
	if (d->time_left_ns <= 0)
		notice_warn(d->notices,
			    "debuginfod: out of time at %s; --debuginfod-timeout allows more",
			    path);
	else
		notice_warn(d->notices, "debuginfod: cannot get the debug file of %s: %s", path,
			    strerror(code));
}

struct binary *debuginfod_fetch(struct debuginfod *d, const char *build_id, const char *path)
{
	if (d->has_given_up || !build_id_is_valid(build_id))
		return NULL;
	if (!d->connection && !(d->connection = begin_connection())) {
		notice_warn(d->notices,
			    "debuginfod: cannot load " LIBRARY "; install libdebuginfod1 "
			    "or elfutils-debuginfod-client");
		d->has_given_up = true;
		return NULL;
	}

	AUTO_FREE char *file = NULL;
	int fd = download_file(d, build_id, path, &file);
	struct binary *found = NULL;
	struct error ignored;

	if (fd < 0 && (fd != -ENOENT || d->time_left_ns <= 0))
		give_up(d, path, -fd);
	if (fd < 0 || binary_open_fd(fd, file, -1, &found, &ignored) < 0)
		return NULL;
	if (strcmp(found->build_id, build_id) == 0)
		return found;
	binary_destroy(found);
	return NULL;
}

#endif
