/*
 * --queries: adds a database thread's connection id and statement to its sample. The server's
 * memory is only read: no thread is woken or stopped for it, and no lock is taken.
 */
#pragma once

#include "capture/database/statement_copy.h"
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
/* Has samples name their wait event too. Call it before the first process is begun. */
void queries_add_wait_events(struct inspector *inspector);
/* Names the wait event of a copy from the process that was begun last. */
string_id queries_wait_event(struct inspector *inspector, const struct statement_copy *copy);
/*
 * Where a live thread of the process that was begun last has its statement, or NULL if that is no
 * server that can be read. It lasts until the inspector is used again.
 */
const struct statement_source *queries_source_of(struct inspector *inspector, pid_t tid);
