/*
 * Buffered writing to a file or stdout, plain or compressed. Callers add to `buf` and call
 * output_drain() now and then. The first failure is kept and reported by output_sync() and
 * output_close().
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum compression { COMPRESSION_NONE, COMPRESSION_GZIP, COMPRESSION_ZSTD };

struct output {
	struct buf buf;
	int fd; /* -1: everything stays in `buf` */
	char *name;
	enum compression compression;
	void *compressor;
	bool in_frame;		/* the compressor holds an unfinished gzip member or zstd frame */
	bool truncate_on_write; /* the old content is still there */
	bool created;
	bool written;
	int failure;	 /* an errno */
	bool is_file;	 /* a regular one, which was opened by its name */
	bool is_private; /* see output_keep_private() */

	/* If it is not NULL, a full disk is only warned of, and what does not fit is tried again.
	 */
	const struct notices *notices;
	struct buf unwritten;
	int disk_failure; /* an errno, while there is some of that */
};

enum output_mode {
	OUTPUT_REPLACE, /* the old content survives until there is something to write */
	OUTPUT_APPEND,	/* a new file gets mode 0600 */
};

/* By the ending of a file's name: .gz or .zst. */
enum compression compression_of_name(const char *path);

/* A NULL path, or "-", is stdout. On failure there is nothing to close. */
int output_open(struct output *out, const char *path, enum output_mode mode,
		enum compression compression, struct error *err);
void output_open_memory(struct output *out);
/*
 * Leaves the file to its owner alone. Without this call, a new file of OUTPUT_REPLACE gets its
 * usual mode when it is closed; until then nobody else can open it.
 */
void output_keep_private(struct output *out);
/* Writes the buffer out if it has grown large. */
void output_drain(struct output *out);
/* Writes everything, and ends the compressed frame, so that the file is whole as it stands. */
int output_sync(struct output *out, struct error *err);
/* Syncs and releases. */
int output_close(struct output *out, struct error *err);
/* Releases after a failure elsewhere: drops the buffer, and removes a new file that is empty. */
void output_abandon(struct output *out);

/* Writes all of it, or returns a negative errno. */
int write_fully(int fd, const void *bytes, size_t len);
