/* Decides when the window is saved: triggers, deadlocks, the target's exit and SIGUSR1. */
#pragma once

#include "cmd/serve/saving/save_queue.h"
#include "cmd/serve/triggers/deadlock.h"
#include "cmd/serve/triggers/stall_check.h"

struct alarm {
	uint64_t fired;
	int64_t quiet_until_ns; /* monotonic: the end of the cool-down */
};

/* It fires once for a stall, however long that lasts, or for each blocker that it can tell apart.
 */
struct trigger_alarm {
	struct alarm alarm;
	const struct trigger *trigger;
	uint32_t threads;		/* the most in the last interval */
	struct stall_check stall_check; /* of TRIGGER_STALLED */
	bool is_in_stall, has_told_of_cooling;
	struct stall_causes saved_causes; /* in this stall */
	int64_t saved_until_ns;
};

struct alarms {
	const struct serve_settings *settings;
	struct chain_source chain_source;
	struct save_queue *queue;
	VEC(struct trigger_alarm) triggers;
	struct alarm deadlock, exit, signal;
	struct deadlock_check deadlock_check;
	bool is_deadlocked; /* which lasts as long as the target */
};

/* Borrows all three. */
void alarms_init(struct alarms *alarms, const struct serve_settings *settings,
		 const struct followed_target *target, struct save_queue *queue);
void alarms_deinit(struct alarms *alarms);

void alarms_check(struct alarms *alarms, const struct recent_threads *recent);
/* Takes the results of the searches for a deadlock or a stall, if there are any. */
void alarms_poll(struct alarms *alarms, int64_t now_ns);
void alarms_note_signal(struct alarms *alarms, int64_t now_ns);
/* `last_ns` is where the target's samples end. */
void alarms_note_exit(struct alarms *alarms, pid_t pid, int64_t last_ns);
/* Sampling has ended, and with it every stall that was known. */
void alarms_reset(struct alarms *alarms);
