/*
 * Saves a recording's samples (-k), and holds them until its report is made, so that the report's
 * tables do not grow beside the target all the while. They wait in the .pmp format, in a nameless
 * file in $TMPDIR or /tmp, or in memory while they are few or if that file cannot be written.
 */
#pragma once

#include "cmd/saver.h"
#include "samples/pmp/writer.h"

struct backlog {
	struct profile profile;
	struct sink sink;    /* takes that profile's ids */
	struct saver *saver; /* may be NULL */
	struct pmp_writer *writer;
	struct output memory; /* what is newer than the file */
	int fd;		      /* negative until it is needed */
	off_t file_len;
	size_t spill_at; /* a size of `memory` */
};

/* `save_path` may be NULL. On failure there is nothing to close. */
int backlog_open(struct backlog *backlog, const char *save_path, struct error *err);
/* Call it before the profile's ids take on new meanings. */
void backlog_forget(struct backlog *backlog);
/*
 * Adds all that it was given to `sink`, with the ids of `profile`, and releases everything. If
 * saving has failed, it says so and `sink` still gets the samples. Returns the exit status so far.
 */
int backlog_close(struct backlog *backlog, struct profile *profile, struct sink *sink);
