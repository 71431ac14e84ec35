/*
 * Downloads debug files from the servers in DEBUGINFOD_URLS. elfutils' client library is loaded
 * on first use, since it and its TLS libraries would double the time that a snapshot takes.
 */
#pragma once

#include "unwind/binary.h"

/* The caller sets the first two fields and zeroes the rest. */
struct debuginfod {
	const struct notices *notices;
	int64_t time_left_ns; /* for all downloads together */
	struct debuginfod_connection *connection;
	bool has_given_up;
};

void debuginfod_deinit(struct debuginfod *d);
/* `path` is the binary's, for messages. The caller owns the result, which is NULL if none. */
struct binary *debuginfod_fetch(struct debuginfod *d, const char *build_id, const char *path);
