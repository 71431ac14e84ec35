/* A report is a sink that writes one output format. */
#pragma once

#include "base/output.h"
#include "samples/label.h"
#include "samples/sample.h"

struct report_options {
	enum frame_style style;
	bool show_tids;
	bool explains_waits;   /* `json` has the keys of `why` */
	bool follows_verdict;  /* `brief` is the end of a screen that has named the blockers */
	bool is_verdict_alone; /* `why` leaves out the other threads */
	int64_t live_time_ns;  /* when a live process was first read; 0 for files */
	const char *time_name; /* what pprof calls the time that samples stand for; may be NULL */
	struct rules *rules;   /* summarize/rules/rules.h */
	const struct lock_options *locks; /* summarize/locks/lock_view.h; NULL for the defaults */
	const struct extent *extent;	  /* summarize/extent.h: of the input so far; may be NULL */
	const char *input_name;		  /* the first file that is read, if any is */
	size_t more_inputs;
	const char *compared_names[2]; /* in a comparison: of the inputs before and after */
	uint32_t top; /* how many changes of each kind a comparison lists; 0 for all */
};

/* Embedded by each format in a struct of its own. */
struct report {
	struct sink *sink;
	/* Writes what is still unwritten. May be NULL. */
	int (*finish)(struct report *report, struct error *err);
	void (*destroy)(struct report *report);
	/* In a comparison: what it has been given so far is "before", and the rest is "after". */
	void (*start_after)(struct report *report);
	/* In a comparison: an input has ended, and options->extent will begin anew. May be NULL. */
	void (*end_input)(struct report *report);
};

/* Borrows all three. */
typedef struct report *report_creator(struct profile *profile, const struct report_options *options,
				      struct output *out);

struct report_format {
	const char *name;
	const char *file_ending; /* that selects it in -o, before any .gz; may be NULL */
	enum frame_style default_style;
	bool needs_thread_details; /* names and states */
	bool needs_waits;	   /* the lock that each thread of a snapshot waits for */
	bool needs_queries;	   /* the statement of each sample */
	bool shows_spans;	   /* the others get them as weighted stacks */
	bool shows_lock_times;	   /* the others get timed waits and holds as weighted stacks */
	bool suggests_brief;	   /* it is long, and is what those get who chose no format */
	bool is_gzipped;	   /* whatever the file's name */
	const char *media_type;	   /* NULL for plain text */
	report_creator *create;
	report_creator *create_comparison; /* NULL if diff does not have the format */
};

/* Ended by NULL. The first is the default. */
extern const struct report_format *const report_formats[];

/* The default for files: `spans` if there are any, or else `summary`. */
extern const struct report_format summary_or_spans_format;

report_creator diff_create_text, diff_create_svg;

/* Both give NULL if there is no such format. */
const struct report_format *report_format_named(const char *name);
const struct report_format *report_format_of_file(const char *path);
