/* A sampler learns what the recorded threads do, and feeds that to their timelines. */
#pragma once

#include "capture/record/news_stream.h"
#include "capture/record/thread_table.h"

struct sampler {
	/*
	 * Starts sampling every thread of the table's processes, at the table's rate. It may be
	 * called again, right after a step.
	 */
	int (*attach)(struct sampler *sampler, struct error *err);
	/* Brings the threads up to `now_ns`, which is past. Adds to `lost`. */
	void (*step)(struct sampler *sampler, int64_t now_ns);
	/* Makes each thread's intervals up to about the last step's time. */
	void (*advance)(struct sampler *sampler, int64_t now_ns);
	/* Removes a thread that has ended, or whose recording has. */
	void (*remove)(struct thread_table *table, struct recorded_thread *thread, int64_t time_ns);
	void (*destroy)(struct sampler *sampler);

	struct thread_table *table;
	const struct recorder_options *options;
	int64_t step_ns; /* how often to step, as of the last attach */
	int64_t end_ns;	 /* set by the caller: time after this does not count */
	uint64_t lost;
	bool needs_attach; /* as when a CPU has come online */
};

/*
 * This one follows the kernel's news, and owns the stream. It stops no thread, and a thread that
 * does not run costs nothing.
 */
struct sampler *stream_sampler_create(struct thread_table *table,
				      const struct recorder_options *options,
				      struct news_stream *stream);
/* This one reads every thread at every step, and stops those that run, unless that is forbidden. */
struct sampler *poll_sampler_create(struct thread_table *table,
				    const struct recorder_options *options);
