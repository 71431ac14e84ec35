/*
 * What every command does with its samples: save them, filter them, and report. It is a chain of
 * sinks, whose stages link_stages() lists in order.
 */
#pragma once

#include "cmd/backlog.h"
#include "cmd/filter_options.h"
#include "cmd/output_options.h"
#include "cmd/rule_options.h"
#include "cmd/saver.h"
#include "summarize/extent.h"
#include "summarize/locks/lock_view.h"
#include "summarize/spans/span_stacks.h"
#include "summarize/stuck.h"

struct pipeline_settings {
	struct filter_options filter;
	struct output_settings output;
	struct rule_settings rules;

	/* Set by a command, not by the options above */
	const struct report_format *default_format; /* NULL for the summary */
	bool is_about_locks; /* waits are looked for, and a deadlock sets the exit status */
	bool explains_waits; /* -f json has the keys of `why` */
	struct lock_options locks;
	bool defers_report; /* until the input has ended, so that its source can forget ids */
	const char *compared_names[2]; /* NULL, unless the report compares two inputs */
	uint32_t top;
};

/* For a command's array of option sets. */
#define PIPELINE_OPTION_SETS(settings)                                                             \
	{ &filter_option_group, &(settings)->filter }, { &rule_option_group, &(settings)->rules }, \
	{                                                                                          \
		&output_option_group, &(settings)->output                                          \
	}

void pipeline_settings_deinit(struct pipeline_settings *settings);

/* A stage that counts what passes it. */
struct sample_counts {
	struct sink sink;
	const struct profile *profile;
	uint64_t samples, truncated, unread, events, losses;
	bool saw_deadlock;
};

struct pipeline {
	const struct pipeline_settings *settings;
	struct profile profile; /* the source's */
	struct sink sink;	/* where sources add */
	bool wants_waits;

	/* The stages. Those that the settings do not ask for are zeroed. */
	struct sample_counts received;
	struct saver *saver;
	struct backlog backlog;
	struct sink chain_filter;
	struct extent extent;
	struct sink span_sink;
	struct span_stacks spans;
	struct lock_view lock_view;
	struct filter time_filter;
	struct stuck stuck;
	struct sink idle_filter;
	struct filter filter;
	struct sample_counts selected;
	struct sink mode_guard;
	struct report *report;

	struct profile *report_profile; /* that of the stages after the backlog */
	struct filter_options times_only, all_but_times;
	struct rules *rules;
	const struct report_format *format;
	struct report_options report_options;
	struct output out;
};

/* By -f, else by the name of -o's file, else the command's default. */
const struct report_format *pipeline_format(const struct pipeline_settings *settings);
/* For a live source that reads no SQL: fails if the report or the filter needs some. */
int pipeline_check_without_queries(const struct pipeline_settings *settings, struct error *err);
/* Opens the files, so that a bad path is found before a target is touched. Borrows `settings`. */
int pipeline_open(struct pipeline *pipeline, const struct pipeline_settings *settings,
		  struct error *err);
/* Whether a live source must read threads' names and states. */
bool pipeline_needs_thread_details(const struct pipeline *pipeline);
/* Whether it must also read the threads that the filter leaves out. */
bool pipeline_needs_every_thread(const struct pipeline *pipeline);
/*
 * In a comparison: passes on what the stages hold of the input `name`, and begins them anew. Says
 * what went wrong, such as that no stack was selected, and returns the exit status so far.
 */
int pipeline_end_input(struct pipeline *pipeline, const char *name);
/*
 * Writes the report, if any sample got to it, and releases everything but the counts. Says what
 * went wrong, and returns the exit status: a failure if `source_failed`, or if there is neither a
 * stack nor an event. A comparison is written only if its source did not fail.
 */
int pipeline_finish(struct pipeline *pipeline, bool source_failed);

/* Whether both paths, either of which may be NULL, lead to one regular file. */
bool is_same_file(const char *path, const char *other_path);
