#include "cmd/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/spool.h"
#include "capture/process/find.h"
#include "cmd/messages.h"
#include "cmd/unwind_options.h"
#include "samples/import/import.h"
#include "samples/import/logs/logs.h"
#include "samples/saved_queries.h"
#include "unwind/symbols/renamer.h"

/* A core is as large as its server's memory. */
#define MAX_CORE_SIZE (UINT64_C(16) << 40)

static int set_existing(void *field, const char *value, mode_t type, struct error *err)
{
	struct stat status;

	if (stat(value, &status) < 0)
		return error_system(err, errno, "cannot read %s", value);
	if ((status.st_mode & S_IFMT) != type)
		return error_set(err, EINVAL, "%s is not a %s", value,
				 type == S_IFDIR ? "folder" : "file");
	return set_text(field, value, err);
}

static int set_file(void *field, const char *value, struct error *err)
{
	return set_existing(field, value, S_IFREG, err);
}

static int set_folder(void *field, const char *value, struct error *err)
{
	return set_existing(field, value, S_IFDIR, err);
}

#define FIELD(name) offsetof(struct core_options, name)

static const struct option_spec specs[] = {
	{ "exe", 0, "FILE", set_file, FIELD(executable), "the program that dumped the core" },
	{ "sysroot", 0, "DIR", set_folder, FIELD(sysroot),
	  "a copy of the files of the host that it ran on" },
	{ 0 },
};

const struct option_group core_option_group = { .title = "Core files", .specs = specs };

struct file_settings default_file_settings(void)
{
	return (struct file_settings){ .unwinder = default_unwinder_options(),
				       .core = { .notices = &stderr_notices } };
}

static int explain_unopened(const char *path, int code, struct error *err)
{
	struct pids named = { 0 };

	if (code != ENOENT || !*path)
		return error_system(err, code, "cannot read %s", path);
	if (!path[strspn(path, "0123456789")])
		return error_set(err, code, "no such file: %s; for a process, use -p %s", path,
				 path);
	if (!strchr(path, '/'))
		find_processes(path, &named);

	bool is_process = named.list.len > 0;

	VEC_FREE(&named.list);
	if (is_process)
		return error_set(err, code,
				 "no such file: %s; for the process of that name, use -b %s", path,
				 path);
	return error_set(err, code, "no such file: %s", path);
}

static int read_core(struct input *input, const struct file_settings *settings,
		     const struct import *import, struct error *err)
{
	CLEANUP(spool_unmap) struct slice bytes = { 0 };

	if (import->profile->origin.unit == UNIT_MICROSECONDS)
		return error_set(
			err, EINVAL,
			"its samples cannot be added to the microseconds before them, and were left out");
	input->decoded_limit = MAX_CORE_SIZE;

	int rc = spool_map(input, &bytes, err);

	if (rc < 0)
		return rc;

	struct unwinder *unwinder = unwinder_create(import->profile, &settings->unwinder);
	struct core core;

	rc = core_open(&core, bytes, &settings->core, import->profile, unwinder, err);
	if (rc == 0) {
		struct inspector_options options = { .queries = settings->queries,
						     .waits = settings->waits,
						     .goroutines = settings->goroutines,
						     .no_runtimes = settings->unwinder.no_runtimes,
						     .debug_dirs =
							     &settings->unwinder.symbols.debug_dirs,
						     .notices = import->notices };
		struct inspector *inspectors = inspectors_create(import->profile, &options);

		core_emit(&core, inspectors, import->sink);
		inspectors_destroy(inspectors);
	}
	core_close(&core);
	unwinder_destroy(unwinder);
	return rc;
}

static int read_samples(struct input *input, const char *name, const struct file_settings *settings,
			struct import import, struct error *err)
{
	const struct symbol_options *symbols = &settings->unwinder.symbols;
	struct renamer *renamer = NULL;
	CLEANUP(saved_queries_deinit) struct saved_queries saved = { 0 };

	if (settings->queries) {
		saved_queries_init(&saved, import.profile, settings->queries, import.sink);
		import.sink = &saved.sink;
	}
	if (renamer_is_wanted(symbols)) {
		renamer = renamer_create(import.profile, symbols, import.sink);
		import.sink = renamer_sink(renamer);
	}

	int rc = import_input(&import, input, name, err);

	renamer_finish(renamer);
	if (rc == 0 && settings->queries && !saved.saw_connection)
		say("no queries in %s: only a core has them, or what was saved with --queries",
		    name);
	return rc;
}

static int read_open_file(int fd, const char *name, const struct file_settings *settings,
			  const struct import *import, struct error *err)
{
	CLEANUP(input_deinit) struct input input;

	input_init(&input, fd);
	input_decompress(&input);
	if (!is_core_file(input_peek(&input, CORE_SIGNATURE_LEN)))
		return read_samples(&input, name, settings, *import, err);

	int rc = read_core(&input, settings, import, err);

	return rc < 0 ? error_prefix(err, rc, "%s", name) : 0;
}

int file_read(const char *path, const struct file_settings *settings, struct profile *profile,
	      struct sink *sink, struct error *err)
{
	struct import import = { .profile = profile, .sink = sink, .notices = &stderr_notices };

	if (strcmp(path, "-") == 0)
		return read_open_file(STDIN_FILENO, "standard input", settings, &import, err);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;

	if (fd >= 0 && fstat(fd, &status) == 0 && S_ISDIR(status.st_mode))
		return import_ctf_folder(&import, path, err);
	return fd < 0 ? explain_unopened(path, errno, err)
		      : read_open_file(fd, path, settings, &import, err);
}

int files_check_not_written(const struct arguments *paths, const struct output_settings *output,
			    struct error *err)
{
	VEC_FOR_EACH (path, &paths->words) {
		const char *source = strcmp(*path, "-") == 0 ? "/dev/stdin" : *path;

		if (is_same_file(source, output->path) || is_same_file(source, output->save_path))
			return error_set(err, EINVAL, "%s is both read and written", *path);
	}
	return 0;
}

int files_run(const struct arguments *paths, const struct file_settings *files,
	      const struct pipeline_settings *settings)
{
	struct file_settings sources = *files;
	struct pipeline pipeline;
	struct error err;
	bool failed = false;

	if (files_check_not_written(paths, &settings->output, &err) < 0)
		return fail_usage(&err);
	if (pipeline_open(&pipeline, settings, &err) < 0)
		return fail(&err);
	pipeline.report_options.input_name = paths->words.items[0];
	pipeline.report_options.more_inputs = paths->words.len - 1;
	sources.waits = pipeline.wants_waits ? WAITS_ALL : WAITS_IN_DEADLOCKS;
	VEC_FOR_EACH (path, &paths->words) {
		if (!patterns_have_failed() &&
		    file_read(*path, &sources, &pipeline.profile, &pipeline.sink, &err) < 0)
			failed = fail(&err);
	}
	return pipeline_finish(&pipeline, failed);
}
