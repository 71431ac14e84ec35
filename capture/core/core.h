/* A core file as a source of samples, through the same walker and symbols as a live process. */
#pragma once

#include "capture/core/core_binaries.h"
#include "capture/process/inspector.h"
#include "unwind/runtimes/go/threads.h"

struct core {
	struct core_file file;
	struct core_binaries binaries;
	struct space space;
	struct go_threads go_threads;
	string_id executable;
};

/* Borrows everything, and must not be moved. Call core_close() whatever it returns. */
int core_open(struct core *core, struct slice bytes, const struct core_options *options,
	      struct profile *profile, struct unwinder *unwinder, struct error *err);
void core_close(struct core *core);

/* Adds a sample for each thread, and what the inspectors find, as one snapshot. */
void core_emit(struct core *core, struct inspector *inspectors, struct sink *sink);
