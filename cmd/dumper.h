/* The ways to take a snapshot that -d chooses among. */
#pragma once

#include "capture/inspectors.h"
#include "capture/process/live.h"
#include "cmd/pipeline.h"

struct dumper_kind {
	const char *name;
	bool runs_gdb;
	bool stops_every_thread;
	bool no_lines;
};

/* Ended by one with no name. The first is the default. */
extern const struct dumper_kind dumper_kinds[];

/* NULL if there is none. */
const struct dumper_kind *dumper_kind_named(struct slice name);

struct snapshot_cost {
	int64_t reading_ns;
	struct stop_cost stops;
};

/* Set the fields up to `query_mode`, which are borrowed, and zero the rest. */
struct dumper {
	const struct dumper_kind *kind;
	const struct pids *pids;
	const struct unwinder_options *unwinder_options;
	bool no_stop;
	struct pipeline *pipeline;
	bool kernel_frames;
	enum query_mode query_mode;
	bool goroutines;

	struct inspector *inspectors;
	struct age_reader ages;
	struct task_scanner *scanner;
	bool warned_of_process, warned_of_filter;
	struct unwinder *unwinder;
	struct live *live;
};

void dumper_deinit(struct dumper *dumper);
/*
 * Adds one snapshot to the pipeline, or nothing if it fails. -ESRCH if the target is gone. Of
 * several processes, one that can be read is enough. `pids` may change between calls.
 */
int dumper_take(struct dumper *dumper, struct snapshot_cost *cost, struct error *err);
