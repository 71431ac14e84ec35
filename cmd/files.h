/* `stackpmp FILE...`: a report from saved samples or dumps. */
#pragma once

#include "cmd/file_source.h"
#include "cmd/pipeline.h"

/* Refuses a file that -o or -k names too. */
int files_check_not_written(const struct arguments *paths, const struct output_settings *output,
			    struct error *err);
/* Returns the exit status. A file that fails is named, and the others are still reported. */
int files_run(const struct arguments *paths, const struct file_settings *files,
	      const struct pipeline_settings *settings);
