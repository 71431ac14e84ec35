/* The catalog for people: the list of what can be probed, and the names that are near a wrong one.
 */
#include <ctype.h>

#include "capture/bpf/probes/catalog.h"

#define SUGGESTIONS 5
#define MAX_COMPARED_LEN 128

struct line {
	char *text;
	size_t distance;
};

struct lines {
	VEC(struct line) list;
};

static void lines_deinit(struct lines *lines)
{
	VEC_FOR_EACH (line, &lines->list)
		free(line->text);
	VEC_FREE(&lines->list);
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return a->distance != b->distance ? COMPARE(a->distance, b->distance)
					  : strcmp(a->text, b->text);
}

static bool repeats(const struct lines *lines, const struct line *line)
{
	return line > lines->list.items && strcmp(line->text, line[-1].text) == 0;
}

static void add_line(struct lines *lines, const struct catalog_file *file, const char *provider,
		     const char *name, size_t distance)
{
	struct buf text = { 0 };

	if (provider)
		buf_format(&text, "usdt:%s:", provider);
	buf_format(&text, "%.*s", (int)strcspn(name, "@"), name);
	if (!file->is_executable)
		buf_format(&text, "@%s", slice_basename(slice_of(file->binary->path)).ptr);
	VEC_PUSH(&lines->list,
		 { .text = text.data, .distance = 2 * distance + !file->is_executable });
}

/* The fewest edits that make `pattern` a part of `name`, whatever the case. */
static size_t edits_between(struct slice pattern, const char *name)
{
	uint8_t row[MAX_COMPARED_LEN + 1];
	size_t len = MIN(pattern.len, MAX_COMPARED_LEN), best = len;

	for (size_t i = 0; i <= len; i++)
		row[i] = i;
	for (; *name; name++) {
		unsigned diagonal = 0, letter = tolower((uint8_t)*name);

		for (size_t i = 1; i <= len; i++) {
			unsigned replaced =
				diagonal +
				((unsigned)tolower((uint8_t)pattern.ptr[i - 1]) != letter);

			diagonal = row[i];
			row[i] = MIN(replaced, MIN(diagonal, row[i - 1]) + 1);
		}
		best = MIN(best, row[len]);
	}
	return best;
}

/* A letter more in the name weighs much less than a wrong one. SIZE_MAX if it is not near. */
static size_t distance_between(const char *pattern, const char *name)
{
	struct slice core = { pattern, MAX(strcspn(pattern, "("), 1) };
	size_t edits = edits_between(core, name);

	return edits > (core.len + 1) / 3 ? SIZE_MAX
					  : 8 * edits + labs((long)strlen(name) - (long)core.len);
}

/* With `near`, only the names that are near it. */
static void gather_usdt(struct catalog *catalog, const struct probe *probe, const char *near,
			struct lines *lines)
{
	struct usdt_probe usdt;

	VEC_FOR_EACH (file, &catalog->files) {
		for (size_t position = 0; catalog_file_matches(file, probe) &&
					  usdt_next(file->binary, &position, &usdt);) {
			size_t distance = near ? distance_between(near, usdt.name) : 0;

			if (distance != SIZE_MAX && usdt_matches(&usdt, probe, probe->pattern))
				add_line(lines, file, usdt.provider, usdt.name, distance);
		}
	}
}

static void gather_functions(struct catalog *catalog, const struct probe *probe, const char *near,
			     struct lines *lines)
{
	const struct profile *profile = catalog->stacks->profile;
	struct found_functions found = { 0 };

	catalog_find_functions(catalog, probe, &found);
	VEC_FOR_EACH (function, &found.list) {
		const char *name = profile_text(profile, function->name);
		size_t distance = near ? distance_between(near, name) : 0;

		if ((!near || strchr(near, '(')) && function->signature)
			name = profile_text(profile, function->signature);
		if (distance != SIZE_MAX && function->symbol.type != STT_GNU_IFUNC)
			add_line(lines, &catalog->files.items[function->file], NULL, name,
				 distance);
	}
	VEC_FREE(&found.list);
}

static bool has_library(const struct catalog *catalog, const struct probe *probe)
{
	VEC_FOR_EACH (file, &catalog->files)
		if (catalog_file_matches(file, probe))
			return true;
	return false;
}

static void add_stripped_hint(struct catalog *catalog, const struct probe *probe, struct buf *text)
{
	struct error why;

	VEC_FOR_EACH (file, &catalog->files) {
		if (!(probe->library ? catalog_file_matches(file, probe) : file->is_executable) ||
		    !symbolizer_is_stripped(catalog_symbolizer(catalog), file->binary))
			continue;
		if (catalog_check_go_version(file, &why) < 0)
			buf_format(text, "; %s", why.message);
		else if (!file->has_go_table)
			buf_format(text, "; %s is stripped, and its debug symbols would give more",
				   file->binary->path);
		return;
	}
}

int catalog_refuse(struct catalog *catalog, const struct probe *probe, const char *pattern,
		   struct error *err)
{
	CLEANUP(lines_deinit) struct lines lines = { 0 };
	CLEANUP(buf_deinit) struct buf text = { 0 };
	const struct probe any = { .pattern = "*" };
	size_t shown = 0;

	if (!has_library(catalog, probe))
		return error_set(
			err, ENOENT,
			"no library named %s is loaded; if it will be later, give --module PATH",
			probe->library);
	gather_usdt(catalog, &any, pattern, &lines);
	if (probe->kind == PROBE_FUNCTION)
		gather_functions(catalog, &any, pattern, &lines);
	VEC_SORT(&lines.list, compare_lines);
	VEC_FOR_EACH (line, &lines.list)
		if (shown < SUGGESTIONS && !repeats(&lines, line))
			buf_format(&text, "%s%.150s",
				   shown++ ? ", " : "; the nearest: ", line->text);
	if (!shown)
		buf_add_text(&text, "; --list shows what there is");
	if (probe->kind == PROBE_FUNCTION)
		add_stripped_hint(catalog, probe, &text);
	return error_set(err, ENOENT, "no %s matches '%s'%s",
			 probe->kind == PROBE_FUNCTION ? "function" : "USDT probe", pattern,
			 buf_text(&text));
}

void catalog_list(struct catalog *catalog, const struct probes *probes, struct buf *out)
{
	CLEANUP(lines_deinit) struct lines lines = { 0 };

	VEC_FOR_EACH (probe, &probes->list) {
		gather_usdt(catalog, probe, NULL, &lines);
		if (probe->kind == PROBE_FUNCTION)
			gather_functions(catalog, probe, NULL, &lines);
		if (probe->kind == PROBE_USDT_SPAN)
			gather_usdt(catalog,
				    &(struct probe){ .pattern = probe->end_pattern,
						     .provider = probe->provider,
						     .library = probe->library },
				    NULL, &lines);
	}
	VEC_SORT(&lines.list, compare_lines);
	VEC_FOR_EACH (line, &lines.list) {
		if (repeats(&lines, line))
			continue;
		buf_add_printable(out, slice_of(line->text));
		buf_add_char(out, '\n');
	}
}
