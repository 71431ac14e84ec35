/* `stackpmp locks --watch` and `--hold`. */
#pragma once

#include "cmd/source.h"
#include "unwind/unwinder.h"

struct timed_settings {
	struct watch_settings watch;
	bool times_holds;
	int64_t slower_than_ns;
	uint32_t rate; /* 0 for the default */
};

/* Returns the exit status. */
int locks_timed_run(const struct timed_settings *settings, const struct arguments *arguments,
		    const struct unwinder_options *unwinder_options,
		    const struct pipeline_settings *pipeline_settings);
