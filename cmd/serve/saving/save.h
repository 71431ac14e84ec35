/* One recording that is to be saved, and the writing of its two files. */
#pragma once

#include "cmd/serve/chains.h"
#include "cmd/serve/saving/store.h"
#include "cmd/serve/window.h"

enum save_cause {
	SAVE_CAUSE_TRIGGER,
	SAVE_CAUSE_RELEASE, /* a trigger's stall has ended, too late for the trigger's own file */
	SAVE_CAUSE_DEADLOCK,
	SAVE_CAUSE_EXIT,
	SAVE_CAUSE_SIGNAL,
	SAVE_CAUSE_PERIODIC,
	SAVE_CAUSE_QUERY,
	SAVE_CAUSE_COUNT
};

extern const char *const save_cause_names[SAVE_CAUSE_COUNT];

struct save {
	enum save_cause cause;
	char *why; /* for people */
	struct time_interval times;
	int64_t moment_ns;   /* at which the text shows the threads; 0 for none */
	struct buf evidence; /* events to add, as a .pmp file; may be empty */
	struct saved_chains chains;
};

void save_deinit(struct save *save);

/* It is slow, so call it in a forked process. */
int save_write(const struct save *save, const char *name, struct window *window,
	       const struct rule_settings *rule_settings, const struct store *store,
	       struct error *err);
