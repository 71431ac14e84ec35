/* The flight recorder: follows the target, samples it into the window, and has the window saved. */
#pragma once

#include "cmd/serve/followed.h"
#include "cmd/serve/session.h"
#include "cmd/serve/triggers/alarms.h"
#include "cmd/serve/triggers/query_probe.h"
#include "cmd/source.h"

/* In all but the first, the alarms save the window. */
enum flight_mode { MODE_DISABLE, MODE_WINDOW, MODE_PERIODIC, MODE_PERQUERY, MODE_COUNT };

extern const char *const flight_mode_names[MODE_COUNT];

struct flight {
	struct source source; /* which also needs a step whenever a child process has ended */
	const struct serve_settings *settings;
	struct window window;
	struct save_queue saves;
	struct alarms alarms;
	struct followed target;
	struct session *session;   /* NULL while nothing is sampled */
	struct query_probe *probe; /* only beside a session, in MODE_PERQUERY */
	struct sample_totals totals;
	uint32_t threads_by_state[STATE_COUNT]; /* at the end of the last review */

	enum flight_mode mode;
	int64_t interval_ns, interval_start_ns;
	int64_t next_check_ns; /* monotonic: of the target's coming or going */
	int last_failure;      /* to attach, so that it is said once */
};

/* Borrows both. */
void flight_init(struct flight *flight, const struct serve_settings *settings,
		 const struct store *store);
/* Finishes the saves that were asked for. */
void flight_deinit(struct flight *flight);

/* Where the window ends: now, or with its last sample while nothing is sampled. */
int64_t flight_now(const struct flight *flight);
/* Whether the window has all that it will get up to that time. Hurries the samples if it can. */
bool flight_reach(struct flight *flight, int64_t time_ns);
/* `interval_ns` is for MODE_PERIODIC. If it fails, the mode stays. */
int flight_set_mode(struct flight *flight, enum flight_mode mode, int64_t interval_ns,
		    struct error *err);
