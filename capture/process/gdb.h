/* Capture by running gdb, which keeps every thread of the target stopped while it works. */
#pragma once

#include <sys/types.h>

#include "samples/import/import.h"

struct gdb_options {
	bool readnever;		    /* no debug information: a shorter stop, but no lines */
	int64_t time_limit_ns;	    /* 0 is none */
	bool (*is_cancelled)(void); /* as in struct gdb_run */
};

/*
 * Runs gdb once on pid and adds its threads to import->sink as CAPTURE_GDB samples with the current
 * time and pid, without calling end_snapshot; adds nothing on failure, which is -EINTR if it
 * was cancelled.
 */
int gdb_capture(pid_t pid, const struct gdb_options *options, const struct import *import,
		struct error *err);
