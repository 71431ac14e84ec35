/*
 * The inspector of CPython. It adds Python frames and threads' names to samples, and tells who
 * waits for the GIL or an RLock. A process without an interpreter costs it one look at the exports.
 */
#pragma once

#include "capture/process/inspector.h"

struct python_options {
	bool wants_waits;
	const struct notices *notices;
	/* Which warnings were given, so that several inspectors give each once. It may be NULL. */
	uint32_t *warned;
};

struct inspector *python_inspector_create(const struct python_options *options);
/* Whether the process that it began last has one that is understood. */
bool python_inspector_has_interpreter(struct inspector *inspector);
