#include "cmd/compat.h"

#include <ctype.h>
#include <fcntl.h>

#include "cmd/messages.h"

#define MAX_OPTION_FILE_SIZE MIB

enum option_file_kind {
	FILE_OF_ALL_TOOLS, /* it may hold options that only the others know */
	FILE_OF_PT_PMP,
	FILE_NAMED, /* by --config */
};

struct option_file {
	struct compat *compat;
	struct arguments *files;
	enum option_file_kind kind;
	bool after_dashes;
};

bool called_as_pt_pmp(const char *program)
{
	return program && slice_is(slice_basename(slice_of(program)), "pt-pmp");
}

void compat_deinit(struct compat *compat)
{
	VEC_FOR_EACH (text, &compat->kept)
		free(*text);
	VEC_FREE(&compat->kept);
}

static char *keep(struct compat *compat, char *text)
{
	VEC_PUSH(&compat->kept, text);
	return text;
}

/* A # within a word belongs to the word. */
static struct slice without_comment(struct slice line)
{
	for (size_t i = 0; i < line.len; i++)
		if (line.ptr[i] == '#' && (i == 0 || isspace((uint8_t)line.ptr[i - 1])))
			line.len = i;
	return slice_trim(line);
}

static bool is_option(const struct option_set *sets, struct slice name)
{
	for (const struct option_set *set = sets; set->group; set++)
		for (const struct option_spec *spec = set->group->specs; spec->name; spec++)
			if (slice_is(name, spec->name))
				return true;
	return false;
}

static int apply_option(const struct option_file *file, struct slice line, struct error *err)
{
	struct compat *compat = file->compat;
	bool has_value = memchr(line.ptr, '=', line.len);
	struct slice name = slice_trim(slice_take_until(&line, '=')), value = slice_trim(line);

	if (slice_ends_with(name, "version-check"))
		return 0;
	if (!is_option(compat->sets, name))
		return file->kind == FILE_OF_ALL_TOOLS
			       ? 0
			       : error_set(err, EINVAL, "unknown option %.*s", SLICE_ARGS(name));
	/* As in pt-pmp, a later list replaces an earlier one. */
	if (slice_is(name, "tids"))
		patterns_deinit(&compat->pipeline->filter.tids);

	char *argv[] = { "", keep(compat, must_format("--%.*s%s%.*s", SLICE_ARGS(name),
						      has_value ? "=" : "", SLICE_ARGS(value))) };

	return options_parse(ARRAY_LEN(argv), argv, "", compat->sets, file->files, err);
}

static int apply_line(struct option_file *file, struct slice line, struct error *err)
{
	if (!line.len)
		return 0;
	if (file->after_dashes)
		VEC_PUSH(&file->files->words, keep(file->compat, must_strndup(line.ptr, line.len)));
	else if (slice_is(line, "--"))
		file->after_dashes = true;
	else
		return apply_option(file, line, err);
	return 0;
}

static int read_option_file(struct option_file file, const char *path, struct error *err)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	int rc = buf_read_file(&text, AT_FDCWD, path, MAX_OPTION_FILE_SIZE);
	struct slice rest = buf_slice(&text);

	/* pt-pmp goes on without it, and scripts may rely on that. */
	if (rc < 0) {
		if (file.kind == FILE_NAMED || (rc != -ENOENT && rc != -ENOTDIR))
			say("cannot read the options in %s: %s", path, strerror(-rc));
		return 0;
	}
	for (unsigned number = 1; rest.len; number++) {
		rc = apply_line(&file, without_comment(slice_take_until(&rest, '\n')), err);
		if (rc < 0)
			return error_prefix(err, rc, "%s:%u", path, number);
	}
	return 0;
}

static int read_named_files(struct compat *compat, struct slice list, struct arguments *files,
			    struct error *err)
{
	int rc = 0;

	while (rc == 0 && list.len) {
		struct slice name = slice_take_until(&list, ',');
		AUTO_FREE char *path = must_strndup(name.ptr, name.len);

		if (name.len)
			rc = read_option_file((struct option_file){ .compat = compat,
								    .files = files,
								    .kind = FILE_NAMED },
					      path, err);
	}
	return rc;
}

/* The two usual files, whose paths begin with `prefix`. */
static int read_usual_files(struct compat *compat, const char *prefix, struct arguments *files,
			    struct error *err)
{
	AUTO_FREE char *shared = must_format("%spercona-toolkit.conf", prefix);
	AUTO_FREE char *own = must_format("%spt-pmp.conf", prefix);
	int rc = read_option_file(
		(struct option_file){ .compat = compat, .files = files, .kind = FILE_OF_ALL_TOOLS },
		shared, err);

	if (rc < 0)
		return rc;
	return read_option_file(
		(struct option_file){ .compat = compat, .files = files, .kind = FILE_OF_PT_PMP },
		own, err);
}

static int read_default_files(struct compat *compat, struct arguments *files, struct error *err)
{
	const char *home = getenv("HOME");
	int rc = read_usual_files(compat, "/etc/percona-toolkit/", files, err);

	if (rc < 0 || !home || !*home)
		return rc;
	return read_usual_files(compat, keep(compat, must_format("%s/.", home)), files, err);
}

static int check_config_is_absent(int argc, char **argv, struct error *err)
{
	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
		if (strcmp(argv[i], "--config") == 0 ||
		    slice_starts_with(slice_of(argv[i]), "--config="))
			return error_set(
				err, EINVAL,
				"--config must come first, and its list of files as the next word");
	return 0;
}

static int parse_command_line(struct compat *compat, int argc, char **argv, const char *usage,
			      struct arguments *files, struct error *err)
{
	struct patterns *tids = &compat->pipeline->filter.tids;
	struct patterns earlier_tids = *tids;
	AUTO_FREE char *whole_usage = must_format(
		"%sAs pt-pmp, it reads Percona Toolkit's option files, or else those that a first\n"
		"option --config FILE[,FILE...] names.\n",
		usage);

	*tids = (struct patterns){ 0 };

	int rc = options_parse(argc, argv, whole_usage, compat->sets, files, err);

	if (patterns_given(tids))
		patterns_deinit(&earlier_tids);
	else
		*tids = earlier_tids;
	return rc;
}

int compat_parse(struct compat *compat, int argc, char **argv, const char *usage,
		 struct arguments *files, struct error *err)
{
	bool has_config = argc > 2 && strcmp(argv[1], "--config") == 0;
	int taken = has_config ? 2 : 0;
	int rc = check_config_is_absent(argc - taken, argv + taken, err);

	compat->pipeline->output.frames =
		(struct style_choice){ .given = true, .style = FRAMES_CLASSIC };
	compat->target->picks_highest_pid = true;
	if (rc == 0)
		rc = has_config ? read_named_files(compat, slice_of(argv[2]), files, err)
				: read_default_files(compat, files, err);
	if (rc == 0)
		rc = parse_command_line(compat, argc - taken, argv + taken, usage, files, err);
	/* An option file may name a process, and pt-pmp then still reads the files. */
	if (files->words.len)
		*compat->target = (struct target_settings){ 0 };
	return rc;
}
