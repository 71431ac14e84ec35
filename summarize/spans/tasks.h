/* Each task's run time, gaps and migrations, from events of CATEGORY_TASK. */
#pragma once

#include "base/output.h"
#include "summarize/spans/rows.h"

struct task_row {
	string_id name, owner; /* the owner, such as a query, is the first field of a run */
	uint64_t runs, run_ns, gap_ns, longest_gap_ns, migrations;
};

/* A zeroed one is empty. */
struct tasks {
	ROWS(struct task_row) rows;
};

void tasks_deinit(struct tasks *tasks);
/* `event` is a span or a flow. */
void tasks_add(struct tasks *tasks, const struct event *event);
void tasks_write(struct tasks *tasks, const struct profile *profile, struct output *out);
