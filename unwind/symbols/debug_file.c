#include "unwind/symbols/debug_file.h"

#include "base/buf.h"
#include "base/cursor.h"
#include "base/inflate.h"
#include "unwind/symbols/section.h"

#define DEBUG_ROOT "/usr/lib/debug"

struct search {
	VEC(char *) paths;
	const char *build_id; /* or "" */
	bool has_crc;
	uint32_t crc;
};

static void search_deinit(struct search *s)
{
	VEC_FOR_EACH (path, &s->paths)
		free(*path);
	VEC_FREE(&s->paths);
}

static bool is_wanted(const struct search *s, const struct binary *found)
{
	/* A link can lead back to the stripped file, whose build id is the same. */
	if (!debug_section_exists(found, ".debug_info") &&
	    !debug_section_exists(found, ".debug_str") && !binary_section(found, ".symtab", NULL))
		return false;
	if (s->build_id[0] && found->build_id[0])
		return strcmp(s->build_id, found->build_id) == 0;
	return s->has_crc && crc32_of(found->bytes, found->size) == s->crc;
}

static struct binary *search_in_root(const struct search *s, int root_fd)
{
	VEC_FOR_EACH (path, &s->paths) {
		int fd = open_regular_file(root_fd, *path);
		struct binary *found;
		struct error ignored;

		if (fd < 0 || binary_open_fd(fd, *path, root_fd, &found, &ignored) < 0)
			continue;
		if (is_wanted(s, found))
			return found;
		binary_destroy(found);
	}
	return NULL;
}

static struct binary *search_run(const struct search *s, int root_fd)
{
	struct binary *found = root_fd >= 0 ? search_in_root(s, root_fd) : NULL;

	return found ? found : search_in_root(s, -1);
}

/* With its final slash; empty if the path has none. */
static struct slice directory_of(const char *path)
{
	return slice_between(path, slice_basename(slice_of(path)).ptr);
}

static void add_build_id_path(struct search *s)
{
	if (strlen(s->build_id) > 2)
		VEC_PUSH(&s->paths, must_format(DEBUG_ROOT "/.build-id/%.2s/%s.debug", s->build_id,
						s->build_id + 2));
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
	if (!slice_is(slice_basename(slice_of(b->path)), name))
		VEC_PUSH(&s->paths, must_format("%.*s%s", SLICE_ARGS(directory), name));
	VEC_PUSH(&s->paths, must_format("%.*s.debug/%s", SLICE_ARGS(directory), name));
	VEC_PUSH(&s->paths, must_format(DEBUG_ROOT "%.*s%s", SLICE_ARGS(directory), name));
}

struct binary *debug_file_find(const struct binary *b)
{
	CLEANUP(search_deinit) struct search s = { .build_id = b->build_id };

	add_build_id_path(&s);
	add_debuglink_paths(&s, b);
	return search_run(&s, b->root_fd);
}

struct binary *debug_file_find_alt(const struct binary *b, const struct binary *debug)
{
	struct slice link = section_named_bytes(debug, ".gnu_debugaltlink");
	const char *path = section_string(link, 0);
	CLEANUP(buf_deinit) struct buf build_id = { 0 };

	if (!path || link.len - strlen(path) - 1 > MAX_BUILD_ID_LEN)
		return NULL;
	for (size_t i = strlen(path) + 1; i < link.len; i++)
		buf_format(&build_id, "%02x", (uint8_t)link.ptr[i]);

	CLEANUP(search_deinit) struct search s = { .build_id = buf_text(&build_id) };
	struct slice directory = path[0] == '/' ? slice_of("") : directory_of(debug->path);

	add_build_id_path(&s);
	VEC_PUSH(&s.paths, must_format("%.*s%s", SLICE_ARGS(directory), path));
	return search_run(&s, b->root_fd);
}
