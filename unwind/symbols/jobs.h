/* Has batches answered by their files' workers, as many at a time as there are CPUs. */
#pragma once

#include "base/buf.h"
#include "unwind/symbols/batch.h"
#include "unwind/symbols/symbolizer.h"
#include "unwind/symbols/worker.h"

struct job {
	struct worker *worker; /* started if need be, and stopped if the job fails */
	struct batch batch;
	bool keep_worker; /* for later batches */

	/* The rest starts zeroed. */
	char *failure;	      /* why there is no answer, or NULL */
	struct slice records; /* the answer */
	bool has_crashed, used_split_files, is_incomplete;
	struct buf request, reply;
	size_t sent;
	int silent_s;
};

void job_deinit(struct job *job);
/* A worker that stays silent for `patience_s` seconds is given up. */
void jobs_run(struct job *const *jobs, size_t count, const struct symbol_options *options);
