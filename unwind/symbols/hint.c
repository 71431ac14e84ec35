#include "unwind/symbols/hint.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#define DPKG_LISTS "/var/lib/dpkg/info"
#define MAX_LIST_SIZE (4 * MIB)
/* Reading every list takes seconds on a busy disk, and packages are called after their files. */
#define COMMON_PREFIX_LEN 4

static bool list_has_path(const struct binary *b, const char *list, const char *path)
{
	AUTO_FREE char *list_path = must_format(DPKG_LISTS "/%s", list);
	AUTO_CLOSE int fd = open_regular_file(b->root_fd, list_path);
	CLEANUP(buf_deinit) struct buf lines = { 0 };
	struct slice unmerged = slice_of(path);

	if (fd < 0 || buf_read_fd(&lines, fd, MAX_LIST_SIZE) < 0)
		return false;
	slice_take(&unmerged, "/usr"); /* /lib is a link to /usr/lib, of which dpkg knows nothing */
	for (struct slice rest = buf_slice(&lines); rest.len;) {
		struct slice line = slice_take_until(&rest, '\n');

		if (slice_is(line, path) || slice_is(line, unmerged.ptr))
			return true;
	}
	return false;
}

static void add_debian_package(const struct binary *b, struct buf *package)
{
	const char *name = slice_basename(slice_of(b->path)).ptr;
	DIR *lists = fdopendir(open_directory_in(b->root_fd, DPKG_LISTS));

	if (!lists)
		return;
	for (struct dirent *entry; !package->len && (entry = readdir(lists));) {
		struct slice list = slice_of(entry->d_name);

		if (strncmp(list.ptr, name, MIN(strlen(name), COMMON_PREFIX_LEN)) == 0 &&
		    slice_ends_with(list, ".list") && list_has_path(b, list.ptr, b->path))
			buf_add(package, list.ptr, MIN(strcspn(list.ptr, ":"), list.len - 5));
	}
	closedir(lists);
}

static bool root_has(const struct binary *b, const char *directory)
{
	AUTO_CLOSE int fd = open_directory_in(b->root_fd, directory);

	return fd >= 0;
}

void hint_what_to_install(const struct binary *b, struct buf *text)
{
	CLEANUP(buf_deinit) struct buf package = { 0 };

	add_debian_package(b, &package);
	if (slice_is(buf_slice(&package), "libc6"))
		buf_add_text(text, "install libc6-dbg");
	else if (package.len)
		buf_format(text, "install %s-dbgsym (or -dbg)", buf_text(&package));
	else if (!root_has(b, DPKG_LISTS) && root_has(b, "/var/lib/rpm"))
		buf_add_text(text, "install its package's debuginfo (dnf debuginfo-install)");
	else
		buf_add_text(text, "install its debug package");
}

const char *hint_for_generated_code(const struct space *space)
{
	bool has_map = space->perf_map.is_open;

	VEC_FOR_EACH (region, &space->regions) {
		struct slice file = slice_basename(profile_string(space->profile, region->path));

		if (slice_is(file, "libjvm.so"))
			return has_map ? "the JVM's perf map is out of date: run jcmd PID Compiler.perfmap again"
				       : "Java's frames have no names: run jcmd PID Compiler.perfmap; "
					 "for whole stacks, start java with -XX:+PreserveFramePointer";
		if (!has_map && (slice_is(file, "node") || slice_is(file, "nodejs")))
			return "JavaScript's frames have no names: start node with --perf-basic-prof "
			       "--interpreted-frames-native-stack";
	}
	return NULL;
}
