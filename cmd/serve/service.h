/* The core of `serve`: follows the target, samples it into the window, and has that saved. */
#pragma once

#include "cmd/serve/followed_target.h"
#include "cmd/serve/sampling.h"
#include "cmd/serve/triggers/alarms.h"
#include "cmd/serve/triggers/query_probe.h"
#include "cmd/source.h"

/* In all but the first, the alarms save the window. */
enum service_mode { MODE_DISABLE, MODE_WINDOW, MODE_PERIODIC, MODE_PERQUERY, MODE_COUNT };

extern const char *const service_mode_names[MODE_COUNT];

struct service {
	struct source source; /* which also needs a step whenever a child process has ended */
	const struct serve_settings *settings;
	struct window window;
	struct save_queue saves;
	struct alarms alarms;
	struct followed_target target;
	struct sampling *sampling; /* NULL while nothing is sampled */
	struct query_probe *probe; /* only while it samples, in MODE_PERQUERY */
	struct forked_work pattern_check;
	struct sample_totals totals;
	uint32_t threads_by_state[STATE_COUNT]; /* about a second ago */
	double active_by_kind[ACTIVE_KINDS];	/* the mean of about that second */

	enum service_mode mode;
	int64_t interval_ns, interval_start_ns;
	int64_t next_check_ns; /* monotonic: of the target's coming or going */
	int last_failure;      /* to attach, so that it is said once */
};

/* Borrows both. */
void service_init(struct service *service, const struct serve_settings *settings,
		  const struct store *store);
/* Finishes the saves that were asked for. */
void service_deinit(struct service *service);

/* Where the window ends: now, or with its last sample while nothing is sampled. */
int64_t service_now(const struct service *service);
/* Whether the window has all that it will get up to that time. Hurries the samples if it can. */
bool service_reach(struct service *service, int64_t time_ns);
/* `interval_ns` is for MODE_PERIODIC. If it fails, the mode stays. */
int service_set_mode(struct service *service, enum service_mode mode, int64_t interval_ns,
		     struct error *err);
