/*
 * Warns of a trigger whose pattern names no function of the target, since that trigger would stay
 * silent through every stall. The symbol tables are read in a forked process.
 */
#pragma once

#include "cmd/serve/forked_work.h"
#include "cmd/serve/settings.h"

/* `work` must be idle. It stays so if no trigger has a pattern. The warnings are its messages. */
void pattern_check_start(struct forked_work *work, const struct serve_settings *settings,
			 pid_t pid);
