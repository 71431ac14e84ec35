/* Parses rule files into patterns and chains, which summarize/rules/rules.c applies to stacks. */
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "summarize/rules/roles.h"

#define MAX_CHAIN_LINKS 31
#define ANY_FRAMES UINT32_MAX /* the link "..." */

/* Frames from the innermost outward. */
struct chain {
	uint32_t first_link, link_count;
	uint32_t result;	  /* an enum idleness, or an id in `advice_texts` */
	uint32_t module_plus_one; /* the pattern of a `module` line, or 0 */
	bool needs_sleep;
	bool is_parked; /* an idle thread, although it waits in a lock */
};

/* A zeroed one is empty. */
struct rule_set {
	struct interner patterns;
	VEC(uint8_t) roles;  /* by pattern; may be shorter */
	VEC(uint32_t) links; /* patterns, or ANY_FRAMES */
	VEC(struct chain) idle, blocked, advice;
	struct interner advice_texts;
};

void rule_set_deinit(struct rule_set *set);
int rule_set_parse(struct rule_set *set, const char *name, struct slice text, struct error *err);
/* `*` is any text and `?` any byte. All else, brackets too, stands for itself. */
bool rule_pattern_matches(struct slice pattern, struct slice name);
