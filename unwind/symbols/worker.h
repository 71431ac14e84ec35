/*
 * A child process that reads one file's DWARF. The file may be anyone's, and libdw is neither
 * thread-safe nor proof against damage: in a process of its own, a crash or an endless loop costs
 * only that file's lines. A worker stays for later batches, so that nothing is inflated twice, and
 * dies with the thread that started it.
 *
 * Over its socket go messages: a 64-bit length, then that many bytes. A request is a batch's
 * addresses. A reply is one byte of enum reply_kind, then records or the reason for a failure.
 */
#pragma once

#include <sys/types.h>

#include "unwind/binary.h"

enum reply_kind { REPLY_RECORDS, REPLY_FAILURE };

struct worker {
	const struct binary *file, *alt; /* borrowed; `alt` may be NULL */
	pid_t pid;			 /* 0 while there is no process */
	int socket;
};

int worker_start(struct worker *w, struct error *err);
/* Ends the process, if there is one, and waits for it. */
void worker_stop(struct worker *w);
