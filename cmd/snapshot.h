/* `stackpmp [TARGET]`: snapshots of a live process. */
#pragma once

#include "cmd/dumper.h"
#include "cmd/target.h"

#define MAX_DUMPERS 8

struct dumper_order {
	const struct dumper_kind *kinds[MAX_DUMPERS];
	size_t count;
};

struct snapshot_settings {
	uint32_t iterations;
	int64_t interval_ns;
	struct dumper_order dumpers;
	bool no_stop;
	bool kernel_frames;
	enum query_mode queries;
	bool goroutines;
};

extern const struct option_group snapshot_option_group;

struct snapshot_settings default_snapshot_settings(void);
/* Returns the exit status. */
int snapshot_run(const struct snapshot_settings *settings, const struct target_settings *target,
		 const struct unwinder_options *unwinder_options,
		 const struct pipeline_settings *pipeline_settings);

/* The setter of --queries, for a field that is an enum query_mode. */
int set_queries(void *field, const char *value, struct error *err);
