/* Where names may come from, and how long to wait for them. */
#pragma once

#include "unwind/symbols/debug_file.h"

struct symbol_options {
	bool no_lines; /* names from symbol tables alone: DWARF is not read */
	const struct notices *notices;
	int patience_s; /* for the DWARF of one file in one batch; 0 means a minute */
	/*
	 * Work that must go on while symbolizer_resolve() waits for DWARF. It returns in how many
	 * milliseconds to call it again, and may walk stacks, but not name any. May be NULL.
	 */
	int (*meanwhile)(void *context);
	void *context;
	struct debug_dirs debug_dirs;
	bool use_cache;
	bool use_debuginfod;
	int64_t download_time_ns; /* for all downloads together; 0 means two minutes */
	/* Told at the end which binary lacks symbols most, if any does. May be NULL. */
	void (*hint)(const char *message);
};
