/* Reads who waits for whom, as `stackpmp why` does, but never stops a thread. */
#pragma once

#include "cmd/serve/followed_target.h"
#include "cmd/serve/forked_work.h"
#include "cmd/serve/settings.h"

/* Borrows both. */
struct chain_source {
	const struct serve_settings *settings;
	const struct followed_target *target;
};

/* Adds a snapshot with all waits. It is slow, so call it in a forked process. */
int chains_read(const struct chain_source *source, struct profile *profile, struct sink *sink,
		struct error *err);

/* One such snapshot for a saved file, taken in a forked process. A zeroed one is empty. */
struct saved_chains {
	struct forked_work work;
	int64_t deadline_ns; /* monotonic */
	struct buf bytes;    /* a .pmp file, once it has come */
	bool has_failed;
};

void saved_chains_start(struct saved_chains *chains, const struct chain_source *source);
/* Takes the result, after waiting for at most `limit_ns`. Says what went wrong. */
void saved_chains_poll(struct saved_chains *chains, int64_t limit_ns);
void saved_chains_deinit(struct saved_chains *chains);

static inline bool saved_chains_are_pending(const struct saved_chains *chains)
{
	return chains->work.process.pid != 0;
}
