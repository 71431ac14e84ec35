/* The mean number of active threads in each second, by kind of wait. */
#pragma once

#include "summarize/load_table.h"

/* Seconds count from the start, and second n is the time from n up to n + 1. */
struct history {
	struct sink sink;
	const struct profile *profile;
	struct rules *rules;
	int64_t start_ns;
	int64_t first; /* the second that `seconds` begins with */
	VEC(struct load) seconds;
};

/* Its sink takes the ids of that profile. Borrows both. */
void history_init(struct history *history, const struct profile *profile, struct rules *rules);
void history_deinit(struct history *history);
void history_drop_before(struct history *history, int64_t second);
/* The mean from the first second up to the other, of those that it has not dropped. */
struct load history_mean(const struct history *history, int64_t from, int64_t to);
/* When that second begins, since the epoch. */
int64_t history_time_ns(const struct history *history, int64_t second);
