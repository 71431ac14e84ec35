/* All that `top` knows: serve's sampling and window, the load of each second, and the verdicts. */
#pragma once

#include "cmd/serve/sampling.h"
#include "cmd/top/history.h"
#include "cmd/top/verdicts.h"

struct monitor {
	const struct serve_settings *settings;
	struct followed_target target;
	struct buf name; /* of the target, with its pid; printable */
	struct window window;
	struct rules *rules;
	struct sampling *sampling; /* NULL once the target has exited */
	struct sample_totals totals;
	struct history history;
	struct verdicts verdicts;
	int64_t seconds; /* that are complete */
	struct forked_work saving;
};

/* Borrows the settings. Says what went wrong, and returns the exit status. Close it in any case. */
int monitor_open(struct monitor *monitor, const struct serve_settings *settings);
/* Finishes a save. */
void monitor_close(struct monitor *monitor);

/* When the next step is due, by the monotonic clock. */
int64_t monitor_deadline(const struct monitor *monitor);
/* Whether there is news. `wants_verdict` has one taken even while no thread waits. */
bool monitor_step(struct monitor *monitor, bool wants_verdict);
/* Starts to save the window, with that verdict, which may be NULL. Says how it went. */
void monitor_save(struct monitor *monitor, const struct verdict *verdict);
