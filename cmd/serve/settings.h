/* The options of `stackpmp serve`. */
#pragma once

#include "capture/record/recorder.h"
#include "cmd/rule_options.h"
#include "cmd/serve/http/listener.h"
#include "cmd/target.h"
#include "summarize/stack_filter.h"

#define MAX_TRIGGERS 64

enum trigger_kind {
	TRIGGER_FRAME,	 /* N:REGEX */
	TRIGGER_ACTIVE,	 /* active:N */
	TRIGGER_STALLED, /* stalled:TIME */
};

struct trigger {
	const char *text;
	enum trigger_kind kind;
	uint32_t threads;
	struct stack_rules stacks;
	int64_t waited_ns;
};

struct triggers {
	VEC(struct trigger) list;
};

struct serve_settings {
	struct target_settings target;
	struct recorder_options recorder;
	struct rule_settings rules;
	int64_t keep_ns, after_ns, cooldown_ns;
	struct triggers triggers;
	const char *dir, *on_save;
	uint64_t max_disk;
	struct listen_address listen; /* its len is 0 without --listen */
	const char *token_file;
	struct texts queries;
	int64_t slower_than_ns;
};

/* --hz, --keep and the like. They fill a struct serve_settings. */
extern const struct option_group serve_recording_group;

struct serve_settings default_serve_settings(void);
void serve_settings_deinit(struct serve_settings *settings);
/* Returns what options_parse() does. */
int serve_settings_parse(struct serve_settings *settings, int argc, char **argv, struct error *err);
