/* Each task's run time, gaps and migrations, from events of CATEGORY_TASK. */
#pragma once

#include "base/output.h"
#include "base/time_queue.h"
#include "summarize/spans/rows.h"

struct task_row {
	uint64_t id;
	string_id name, owner; /* the owner, such as a query, is the first field of a run */
	uint64_t runs, run_ns, gap_ns, longest_gap_ns, migrations;
};

/* A zeroed one is empty. */
struct tasks {
	ROWS(struct task_row) recent;
	/* A log may have as many tasks as lines, so the rest wait here, by id and in parts. */
	struct time_queue parts;
};

void tasks_deinit(struct tasks *tasks);
/* `event` is a span or a flow. */
void tasks_add(struct tasks *tasks, const struct event *event);
int tasks_write(struct tasks *tasks, const struct profile *profile, struct output *out,
		struct error *err);
