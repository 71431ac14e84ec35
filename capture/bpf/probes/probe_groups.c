#include <fcntl.h>

#include "base/buf.h"
#include "base/embed.h"
#include "capture/bpf/probes/probe.h"

#define MAX_FILE_SIZE MIB

EMBED_FILE(mariadb_probes, "capture/bpf/probes/groups/mariadb.probes")
EMBED_FILE(mysql_probes, "capture/bpf/probes/groups/mysql.probes")
EMBED_FILE(postgresql_probes, "capture/bpf/probes/groups/postgresql.probes")
EMBED_FILE(python_probes, "capture/bpf/probes/groups/python.probes")
EMBED_FILE(ruby_probes, "capture/bpf/probes/groups/ruby.probes")

static struct slice (*const shipped[])(void) = { mariadb_probes, mysql_probes, postgresql_probes,
						 python_probes, ruby_probes };

struct search {
	struct probes *probes;
	const char *name;
	bool is_found;
	struct buf others; /* the names of the groups that were passed */
};

/* Joins the lines that end in a backslash, without the next one's indentation. */
static struct slice take_line(struct slice *text, struct buf *joined, unsigned *number)
{
	bool goes_on = true;

	for (buf_clear(joined); goes_on && text->len; ++*number) {
		struct slice line = slice_trim(slice_take_until(text, '\n'));

		goes_on = slice_ends_with(line, "\\");
		line.len -= goes_on;
		buf_add_slice(joined, line);
	}
	return buf_slice(joined);
}

static int search_in(struct search *search, const char *path, struct slice text, struct error *err)
{
	CLEANUP(buf_deinit) struct buf joined = { 0 };
	bool is_wanted = !search->name;

	for (unsigned number = 0; text.len;) {
		struct slice line = take_line(&text, &joined, &number);

		if (slice_ends_with(line, "]") && slice_take(&line, "[")) {
			line.len--;
			is_wanted = search->name && slice_is(line, search->name);
			search->is_found |= is_wanted;
			buf_format(&search->others, "%s%.*s", search->others.len ? ", " : "",
				   SLICE_ARGS(line));
		} else if (is_wanted && line.len && line.ptr[0] != '#') {
			int rc = probes_add(search->probes, line, err);

			if (rc < 0)
				return error_prefix(err, rc, "%s:%u", path, number);
			search->probes->list.items[search->probes->list.len - 1].is_optional = true;
		}
	}
	return 0;
}

int probes_add_group(struct probes *probes, const char *name, const char *const *paths,
		     size_t path_count, struct error *err)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	struct search search = { .probes = probes, .name = name };
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < path_count; i++) {
		rc = buf_read_file(&text, AT_FDCWD, paths[i], MAX_FILE_SIZE);
		rc = rc < 0 ? error_system(err, -rc, "cannot read %s", paths[i])
			    : search_in(&search, paths[i], buf_slice(&text), err);
	}
	for (size_t i = 0; rc == 0 && name && !search.is_found && i < ARRAY_LEN(shipped); i++)
		rc = search_in(&search, "the shipped probes", shipped[i](), err);
	if (rc == 0 && name && !search.is_found)
		rc = error_set(err, EINVAL, "unknown group '%s'; choose among %s", name,
			       buf_text(&search.others));
	buf_deinit(&search.others);
	return rc;
}
