/* `stackpmp FILE...`: a report from saved samples or dumps. */
#pragma once

#include "cmd/file_source.h"
#include "cmd/pipeline.h"

/* Returns the exit status. A file that fails is named, and the others are still reported. */
int files_run(const struct arguments *paths, const struct file_settings *files,
	      const struct pipeline_settings *settings);
