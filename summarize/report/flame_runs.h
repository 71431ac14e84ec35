/*
 * The samples of the flame graph's page. They are kept exactly, as runs, until there are too many
 * for a page. From then on time is cut into equal steps, and the runs that are shorter than a step
 * are added up within it. No weight is lost, and none moves further than to the edge of its step.
 */
#pragma once

#include "base/buf.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/output.h"

/* Samples of one thread that follow each other and are alike. The ids are the page's indexes. */
struct run {
	int64_t time_ns, duration_ns; /* both are 0 if the time is unknown */
	uint64_t weight;
	uint32_t node, thread, state, activity;
	uint32_t namesake; /* the first thread that has this thread's name */
	bool is_after;
};

/* What the short runs of one kind add up to in one step. */
struct step_sum {
	int64_t step; /* its start, divided by the length of a step */
	uint64_t weight, thread_ns;
	struct sum_kind {
		uint32_t node, thread, activity;
	} kind;
	uint32_t kind_id;
};

/* A zeroed one is empty. */
struct flame_runs {
	VEC(struct run) timed, timeless;
	VEC(uint32_t) last_plus_one_by_thread, namesake_by_thread;
	struct map timeless_by_hash;
	int64_t start_ns, end_ns;

	int64_t step_ns; /* 0 while nothing is merged */
	bool merges_namesakes;
	VEC(struct step_sum) sums;
	struct interner kinds;
	VEC(uint32_t) last_sum_plus_one_by_kind;
};

void flame_runs_deinit(struct flame_runs *runs);
void flame_runs_add(struct flame_runs *runs, const struct run *run);
/*
 * Writes the members of the page's data that hold samples, each after a comma. They take more than
 * `room` bytes only if merging all of the time is not enough.
 */
void flame_runs_write(struct flame_runs *runs, size_t room, struct output *out);
