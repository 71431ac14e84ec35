/*
 * Whatever works while a command watches live processes is a source: a sampler, a set of probes,
 * an HTTP server or a screen. One loop drives them all, from one thread.
 */
#pragma once

#include "cmd/pipeline.h"
#include "cmd/watch.h"

/* Embed one in a struct of your own, and get back with CONTAINER_OF. Only step() is required. */
struct source {
	/* Attaches to the watch's processes. Says what went wrong, and returns the exit status. */
	int (*open)(struct source *source);
	/* Called at the start and after every wait, so it must check what is due. */
	enum watch_end (*step)(struct source *source);
	/* When the next step is due, by the monotonic clock. */
	int64_t (*deadline)(struct source *source);
	/* Adds what it still holds, and releases all. Called even if open() has failed. */
	void (*close)(struct source *source);

	/* These two are for report_sources(), which calls them after close(). */
	void (*describe)(struct source *source, struct buf *line); /* the result and its cost */
	void (*explain_no_result)(struct source *source);
	bool shows_progress; /* describe() is also called each second */

	/* A step is also due when this is ready. With no `events`, it is not looked at. */
	struct pollfd poll;
	struct watch *watch;	   /* set before open() */
	struct pipeline *pipeline; /* likewise, by report_sources() */
};

/*
 * Opens the sources of a list that ends with NULL, steps them until the watch is over or one of
 * them ends it, and closes them. A source is opened and closed before the later ones, and stepped
 * after them, so that it can act on what they did. Returns the exit status.
 */
int run_sources(struct source *const *sources, struct watch *watch);

/*
 * A whole command: runs the sources on a target or on the COMMAND in `arguments`, which may be
 * NULL, and reports what they have added to a pipeline. The first source describes the run.
 */
int report_sources(struct source *const *sources, const struct watch_settings *watch_settings,
		   const struct arguments *arguments, const struct pipeline_settings *settings);
