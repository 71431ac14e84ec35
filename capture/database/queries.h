/*
 * --queries: adds a database thread's connection id and statement to its sample. The server's
 * memory is only read: no thread is woken or stopped for it, and no lock is taken.
 */
#pragma once

#include "capture/database/statement_layout.h"
#include "capture/process/inspector.h"

/* Stands for the statement of a thread that did not stay in one while its stack was read. */
#define CHANGED_STATEMENT "[statement changed]"

/*
 * Borrows the profile and the notices, and warns once of each program whose queries cannot be read.
 * NULL ends `kinds`. Debug files are looked for in `debug_dirs` too. It serves either live
 * processes or one core.
 */
struct inspector *queries_inspector_create(struct profile *profile, enum query_mode mode,
					   const struct server_kind *const *kinds,
					   const struct debug_dirs *debug_dirs,
					   const struct notices *notices);
