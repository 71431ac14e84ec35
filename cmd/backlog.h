/*
 * A stage that holds a recording's samples until it has ended, so that the report's tables do not
 * grow beside the target all the while. They wait in the .pmp format, in a nameless file in $TMPDIR
 * or /tmp, or in memory while they are few or if that file cannot be written.
 */
#pragma once

#include "samples/pmp/writer.h"

struct backlog {
	struct sink sink;
	/* When the sink finishes, this becomes its `next`, and gets all with that profile's ids. */
	struct sink *later;
	struct profile later_profile;

	struct profile *profile;
	struct pmp_writer *writer;
	struct output memory; /* what is newer than the file */
	int fd;		      /* negative until it is needed */
	off_t file_len;
	size_t spill_at; /* a size of `memory` */
};

/* Borrows the source's profile, and empties it when the sink finishes. */
void backlog_init(struct backlog *backlog, struct profile *profile);
/* Accepts a zeroed one. */
void backlog_deinit(struct backlog *backlog);
