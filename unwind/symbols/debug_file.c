#include "unwind/symbols/debug_file.h"

#include <stdio.h>

#include "base/buf.h"
#include "base/cursor.h"
#include "base/descriptors.h"
#include "base/inflate.h"
#include "unwind/symbols/section.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_MINI_SIZE (256 * MIB)

struct paths {
	VEC(char *) list;
};

struct search {
	const struct debug_dirs *dirs;
	struct paths in_dirs;  /* relative to each of `dirs` */
	struct paths in_roots; /* in the process's root, and on the host */
	const char *build_id;  /* or "" */
	bool has_crc;
	uint32_t crc;
	bool is_for_alt; /* which may have nothing but strings */

	struct binary *best;
	int best_worth;
};

enum worth { WORTH_NOTHING, WORTH_EXPORTS, WORTH_SYMBOLS, WORTH_DWARF };

#define ADD_PATH(paths, ...) VEC_PUSH(&(paths)->list, must_format(__VA_ARGS__))

static void paths_deinit(struct paths *paths)
{
	VEC_FOR_EACH (path, &paths->list)
		free(*path);
	VEC_FREE(&paths->list);
}

static void search_deinit(struct search *s)
{
	paths_deinit(&s->in_dirs);
	paths_deinit(&s->in_roots);
}

struct binary *debug_file_open(int root_fd, const char *path)
{
	int fd = open_regular_file(root_fd, path);
	struct binary *found;
	struct error ignored;

	return fd < 0 || binary_open_fd(fd, path, root_fd, &found, &ignored) < 0 ? NULL : found;
}

static int worth_of(const struct search *s, const struct binary *found)
{
	if (debug_section_exists(found, ".debug_info") ||
	    (s->is_for_alt && debug_section_exists(found, ".debug_str")))
		return WORTH_DWARF;
	return binary_section(found, ".symtab", NULL) ? WORTH_SYMBOLS : WORTH_EXPORTS;
}

static bool is_expected(const struct search *s, const struct binary *found)
{
	if (s->build_id[0] && found->build_id[0])
		return strcmp(s->build_id, found->build_id) == 0;
	return s->has_crc && crc32_of(found->bytes, found->size) == s->crc;
}

static void try_path(struct search *s, int root_fd, const char *path)
{
	struct binary *found = s->best_worth < WORTH_DWARF ? debug_file_open(root_fd, path) : NULL;
	int worth = found ? worth_of(s, found) : WORTH_NOTHING;

	if (!found || worth <= s->best_worth || !is_expected(s, found)) {
		binary_destroy(found);
		return;
	}
	binary_destroy(s->best);
	s->best = found;
	s->best_worth = worth;
}

static struct binary *search_run(struct search *s, int root_fd)
{
	for (size_t i = 0; i < s->dirs->count; i++) {
		VEC_FOR_EACH (relative, &s->in_dirs.list) {
			AUTO_FREE char *path = must_format("%s/%s", s->dirs->paths[i], *relative);

			try_path(s, -1, path);
		}
	}
	if (root_fd >= 0)
		VEC_FOR_EACH (path, &s->in_roots.list)
			try_path(s, root_fd, *path);
	VEC_FOR_EACH (path, &s->in_roots.list)
		try_path(s, -1, *path);
	/* The descriptor only serves to notice that the file is overwritten. */
	if (s->best && descriptor_is_scarce(s->best->fd, DESCRIPTOR_CONVENIENT)) {
		close_indirect(&s->best->fd);
		s->best->fd = -1;
	}
	return s->best;
}

/* With its final slash; empty if the path has none. */
static struct slice directory_of(const char *path)
{
	return slice_between(path, slice_basename(slice_of(path)).ptr);
}

/* A folder of the user's may be like /usr/lib/debug, or hold an unpacked debug package. */
static void add_debug_root_path(struct search *s, const char *path)
{
	ADD_PATH(&s->in_roots, DEBUG_ROOT "%s", path);
	ADD_PATH(&s->in_dirs, "%s", path);
	ADD_PATH(&s->in_dirs, DEBUG_ROOT "%s", path);
}

static void add_build_id_paths(struct search *s)
{
	if (strlen(s->build_id) <= 2)
		return;

	AUTO_FREE char *path =
		must_format("/.build-id/%.2s/%s.debug", s->build_id, s->build_id + 2);

	add_debug_root_path(s, path);
	ADD_PATH(&s->in_dirs, "%s/debuginfo", s->build_id); /* as debuginfod's client keeps it */
}

/* A copy of the binary, or of its debug file, that is called after it. */
static void add_namesake_paths(struct search *s, const char *path)
{
	const char *name = slice_basename(slice_of(path)).ptr;

	ADD_PATH(&s->in_dirs, "%s.debug", name);
	ADD_PATH(&s->in_dirs, "%s", name);
	ADD_PATH(&s->in_dirs, "%s.debug", path);
	ADD_PATH(&s->in_dirs, DEBUG_ROOT "%s.debug", path);
	ADD_PATH(&s->in_dirs, "%s", path);
}

static void add_debuglink_paths(struct search *s, const struct binary *b)
{
	struct slice link = section_named_bytes(b, ".gnu_debuglink");
	struct slice directory = directory_of(b->path);
	struct cursor c = cursor_over(link.ptr, link.len);
	const char *name = section_string(link, 0);

	if (!name || strchr(name, '/') || !directory.len)
		return;
	cursor_take(&c, roundup(strlen(name) + 1, 4));
	s->crc = cursor_uint(&c, 4);
	s->has_crc = !c.failed;

	AUTO_FREE char *beside = must_format("%.*s%s", SLICE_ARGS(directory), name);

	if (strcmp(beside, b->path) != 0)
		ADD_PATH(&s->in_roots, "%s", beside);
	ADD_PATH(&s->in_roots, "%.*s.debug/%s", SLICE_ARGS(directory), name);
	ADD_PATH(&s->in_dirs, "%s", name);
	add_debug_root_path(s, beside);
}

struct binary *debug_file_find(const struct debug_dirs *dirs, const struct binary *b)
{
	/* A path can lead back to the stripped file, whose build id is the same. */
	CLEANUP(search_deinit)
	struct search s = { .dirs = dirs, .build_id = b->build_id, .best_worth = WORTH_EXPORTS };

	add_build_id_paths(&s);
	add_debuglink_paths(&s, b);
	add_namesake_paths(&s, b->path);
	return search_run(&s, b->root_fd);
}

struct binary *debug_file_find_by_id(const struct debug_dirs *dirs, const char *path,
				     const char *build_id)
{
	CLEANUP(search_deinit) struct search s = { .dirs = dirs, .build_id = build_id };

	if (!build_id_is_valid(build_id))
		return NULL;
	add_build_id_paths(&s);
	add_namesake_paths(&s, path);
	ADD_PATH(&s.in_roots, "%s", path);
	return search_run(&s, -1);
}

bool debug_file_alt_link(const struct binary *debug, struct alt_link *link)
{
	struct slice bytes = section_named_bytes(debug, ".gnu_debugaltlink");

	*link = (struct alt_link){ .path = section_string(bytes, 0) };
	if (!link->path)
		return false;

	size_t id_start = strlen(link->path) + 1;

	for (size_t i = 0; i < MIN(bytes.len - id_start, MAX_BUILD_ID_LEN); i++)
		snprintf(link->build_id + 2 * i, 3, "%02x", (uint8_t)bytes.ptr[id_start + i]);
	return true;
}

struct binary *debug_file_find_alt(const struct debug_dirs *dirs, const struct binary *b,
				   const struct binary *debug, const struct alt_link *link)
{
	CLEANUP(search_deinit)
	struct search s = { .dirs = dirs, .build_id = link->build_id, .is_for_alt = true };
	struct slice directory = link->path[0] == '/' ? slice_of("") : directory_of(debug->path);
	const char *in_dwz_folder = strstr(link->path, "/.dwz/");

	s.best_worth = WORTH_SYMBOLS;
	add_build_id_paths(&s);
	ADD_PATH(&s.in_roots, "%.*s%s", SLICE_ARGS(directory), link->path);
	if (in_dwz_folder)
		add_debug_root_path(&s, in_dwz_folder);
	add_namesake_paths(&s, link->path);
	return search_run(&s, b->root_fd);
}

struct binary *debug_file_unpack_mini(const struct binary *b)
{
	struct slice packed = section_named_bytes(b, ".gnu_debugdata");
	struct buf image = { 0 };
	struct binary *mini = NULL;
	struct error ignored;

	if (packed.len && inflate_xz(packed, &image, MAX_MINI_SIZE))
		binary_open_image(image.data, image.len, b->path, -1, &mini, &ignored);
	else
		buf_deinit(&image);
	return mini;
}
