#include "cmd/files.h"

#include "cmd/messages.h"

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
	sources.waits = pipeline.wants_waits ? WAITS_ALL : WAITS_IN_DEADLOCKS;
	VEC_FOR_EACH (path, &paths->words) {
		if (file_source_read(*path, &sources, &pipeline.profile, &pipeline.sink, &err) <
		    0) {
			fail(&err);
			failed = true;
		}
	}
	return pipeline_finish(&pipeline, failed);
}
