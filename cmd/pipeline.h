/* What every command does with its samples: save them, filter them, and report. */
#pragma once

#include "cmd/filter_options.h"
#include "cmd/output_options.h"
#include "cmd/rule_options.h"
#include "cmd/saver.h"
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
	struct lock_options locks;
};

/* For a command's array of option sets. */
#define PIPELINE_OPTION_SETS(settings)                                                             \
	{ &filter_option_group, &(settings)->filter }, { &rule_option_group, &(settings)->rules }, \
	{                                                                                          \
		&output_option_group, &(settings)->output                                          \
	}

void pipeline_settings_deinit(struct pipeline_settings *settings);

struct sample_counts {
	uint64_t samples, truncated, unread, events;
};

struct pipeline {
	struct profile profile;
	struct sink sink; /* where sources add */
	struct saver *saver;
	struct rules *rules;
	bool drops_idle;
	struct span_stacks span_stacks;
	struct lock_view lock_view;
	struct filter filter;
	struct stuck stuck; /* zeroed without --stuck */
	struct sink selected_sink;
	const struct report_format *format;
	struct report_options report_options;
	struct report *report;
	struct output out;
	struct sample_counts received, selected;
	bool wants_waits, is_about_locks;
	bool saw_deadlock;
};

/* Opens the files, so that a bad path is found before a target is touched. Borrows `settings`. */
int pipeline_open(struct pipeline *pipeline, const struct pipeline_settings *settings,
		  struct error *err);
/* Whether a live source must read threads' names and states. */
bool pipeline_needs_thread_details(const struct pipeline *pipeline);
/*
 * Writes the report, if any sample got to it, and releases everything but the counts. Says what
 * went wrong, and returns the exit status: a failure if `source_failed`, or if there is neither a
 * stack nor an event.
 */
int pipeline_finish(struct pipeline *pipeline, bool source_failed);

/* Whether both paths, either of which may be NULL, lead to one regular file. */
bool is_same_file(const char *path, const char *other_path);
