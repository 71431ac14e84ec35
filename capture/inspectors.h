/* Chooses the inspectors of a snapshot, be it of live processes or of a core. */
#pragma once

#include "capture/database/queries.h"
#include "capture/waits/waits.h"

struct inspector_options {
	enum query_mode queries;
	enum wait_interest waits;
	bool no_runtimes;
	bool goroutines;
	const struct debug_dirs *debug_dirs; /* needed with queries */
	const struct notices *notices;
};

/* The servers whose statements can be read. NULL ends them. */
extern const struct server_kind *const server_kinds[];

/* Returns a list for inspectors_destroy(). Borrows the profile and the notices. */
struct inspector *inspectors_create(struct profile *profile, const struct inspector_options *given);
