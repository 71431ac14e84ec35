#include "cmd/files.h"

#include <fcntl.h>
#include <unistd.h>

#include "cmd/messages.h"
#include "samples/import/import.h"
#include "unwind/capture/find.h"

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

static int read_file(struct pipeline *pipeline, const char *path, struct error *err)
{
	struct import import = { &pipeline->profile, &pipeline->sink, &stderr_notices };

	if (strcmp(path, "-") == 0)
		return import_fd(&import, STDIN_FILENO, "standard input", err);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? explain_unopened(path, errno, err) : import_fd(&import, fd, path, err);
}

static int check_not_written(const char *path, const struct output_settings *output,
			     struct error *err)
{
	const char *source = strcmp(path, "-") == 0 ? "/dev/stdin" : path;

	if (is_same_file(source, output->path) || is_same_file(source, output->save_path))
		return error_set(err, EINVAL, "%s is both read and written", path);
	return 0;
}

int files_run(const struct arguments *paths, const struct pipeline_settings *settings)
{
	struct pipeline pipeline;
	struct error err;
	bool failed = false;

	VEC_FOR_EACH (path, &paths->words)
		if (check_not_written(*path, &settings->output, &err) < 0)
			return fail_usage(&err);
	if (pipeline_open(&pipeline, settings, &err) < 0)
		return fail(&err);
	VEC_FOR_EACH (path, &paths->words) {
		if (read_file(&pipeline, *path, &err) < 0) {
			fail(&err);
			failed = true;
		}
	}
	return pipeline_finish(&pipeline, failed);
}
