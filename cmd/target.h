/* Which live processes a command works on. */
#pragma once

#include "cmd/options.h"
#include "unwind/capture/find.h"

struct target_settings {
	uint32_t pid;
	const char *name;
};

extern const struct option_group target_option_group;

bool target_is_given(const struct target_settings *settings);
/* Fills `pids`, or says why not. Returns the exit status so far. */
int target_resolve(const struct target_settings *settings, struct pids *pids);
