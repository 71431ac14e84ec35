/* One recording that is to be saved, and the writing of its two files. */
#pragma once

#include "cmd/rule_options.h"
#include "cmd/serve/saving/store.h"
#include "cmd/serve/window.h"

enum cause {
	CAUSE_TRIGGER,
	CAUSE_RELEASE, /* a trigger's stall has ended, too late for the trigger's own file */
	CAUSE_DEADLOCK,
	CAUSE_EXIT,
	CAUSE_SIGNAL,
	CAUSE_PERIODIC,
	CAUSE_QUERY,
	CAUSE_COUNT
};

extern const char *const cause_names[CAUSE_COUNT];

struct save {
	enum cause cause;
	char *why; /* for people */
	struct stretch times;
	int64_t moment_ns;   /* at which the text shows the threads; 0 for none */
	struct buf evidence; /* events to add, as a .pmp file; may be empty */
};

void save_deinit(struct save *save);

/* Slow: for a job. */
int save_write(const struct save *save, const char *name, struct window *window,
	       const struct rule_settings *rule_settings, const struct store *store,
	       struct error *err);
