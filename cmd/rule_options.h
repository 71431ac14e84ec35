/* The options that select threads by what they do: --no-idle, --stuck and --rules. */
#pragma once

#include "cmd/options.h"
#include "summarize/rules/rules.h"

struct rule_settings {
	struct texts paths;
	bool no_idle;
	bool stuck;
};

extern const struct option_group rule_option_group;

void rule_settings_deinit(struct rule_settings *settings);
/* Adds the files that the user named. */
int rule_settings_load(const struct rule_settings *settings, struct rules *rules,
		       struct error *err);
