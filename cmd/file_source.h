/* One file as a source of samples, whatever it holds: a dump, saved samples or a core. */
#pragma once

#include "capture/core/core.h"
#include "capture/inspectors.h"
#include "cmd/options.h"
#include "samples/sample.h"

struct file_settings {
	struct unwinder_options unwinder;
	struct core_options core;
	enum wait_interest waits;
	enum query_mode queries;
};

/* It fills file_settings.core. */
extern const struct option_group core_option_group;

struct file_settings default_file_settings(void);
/* "-" is standard input. Samples that came before a failure stay added. */
int file_source_read(const char *path, const struct file_settings *settings,
		     struct profile *profile, struct sink *sink, struct error *err);
