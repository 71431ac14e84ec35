/*
 * A child process that reads one file's DWARF. The file may be anyone's, and libdw is neither
 * thread-safe nor proof against damage: in a process of its own, a crash or an endless loop costs
 * only that file's lines. A worker stays for later batches, so that nothing is inflated twice, and
 * dies with the thread that started it.
 *
 * Over its socket go messages: a 64-bit length, then that many bytes. A request is a batch's
 * addresses. A reply is one byte of enum reply_flags, then records or the reason for a failure.
 */
#pragma once

#include <sys/types.h>

#include "unwind/symbols/debug_file.h"

enum reply_flags {
	REPLY_RECORDS = 0,
	REPLY_FAILURE = 1,
	REPLY_USED_SPLIT_FILES = 2, /* the records depend on what .dwo files there are */
	REPLY_INCOMPLETE = 4,	    /* a compilation unit could not be read */
};

struct worker {
	/* Borrowed. `file` has the DWARF of `binary`; `alt` may be NULL. */
	const struct binary *binary, *file, *alt;
	const struct debug_dirs *dirs;
	bool uses_cache;
	bool saves_sections; /* those that it had to inflate, after its first reply */
	pid_t pid;	     /* 0 while there is no process */
	int socket;
};

int worker_start(struct worker *w, struct error *err);
/* Ends the process, if there is one, and waits for it. */
void worker_stop(struct worker *w);
/* The same, after giving it a moment to finish writing to the cache. */
void worker_finish(struct worker *w);
