/* Files as input, whatever they hold: dumps, saved samples or cores. */
#pragma once

#include "capture/core/core.h"
#include "capture/inspectors.h"
#include "cmd/pipeline.h"

struct file_settings {
	struct unwinder_options unwinder;
	struct core_options core;
	enum wait_interest waits;
	enum query_mode queries;
	bool goroutines;
};

/* It fills file_settings.core. */
extern const struct option_group core_option_group;

struct file_settings default_file_settings(void);
/* "-" is standard input. Samples that came before a failure stay added. */
int file_read(const char *path, const struct file_settings *settings, struct profile *profile,
	      struct sink *sink, struct error *err);
/* Refuses a file that -o or -k names too. */
int files_check_not_written(const struct arguments *paths, const struct output_settings *output,
			    struct error *err);
/* Returns the exit status. A file that fails is named, and the others are still reported. */
int files_run(const struct arguments *paths, const struct file_settings *files,
	      const struct pipeline_settings *settings);
