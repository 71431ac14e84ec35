/* The rows of a table, from the window's samples. */
#pragma once

#include "cmd/serve/window.h"
#include "cmd/top/named_profile.h"
#include "cmd/top/view.h"
#include "summarize/brief/folded_stack.h"
#include "summarize/load_table.h"

struct rows {
	struct load_table table; /* in nanoseconds */

	struct sink sink;
	const struct rule_settings *rule_settings;
	const struct view *view;
	struct named_profile named; /* it outlasts a reading, so that few stacks are judged anew */
	unsigned readings;
	struct map name_plus_one; /* of its function, by stack */
	struct map stack_text_plus_one;
	struct folded_stack folded;
};

/* Borrows the settings. */
void rows_init(struct rows *rows, const struct rule_settings *rule_settings);
void rows_deinit(struct rows *rows);
/* Replaces the table by the view's rows, or by the stacks of its open row: filtered and sorted. */
void rows_read(struct rows *rows, struct window *window, struct time_interval times,
	       const struct view *view);
