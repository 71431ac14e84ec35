/* Each topic's latency, greatest queue depth and losses. */
#pragma once

#include "base/output.h"
#include "summarize/spans/durations.h"
#include "summarize/spans/rows.h"

struct topic_row {
	string_id name;
	struct durations latencies;
	int64_t greatest_depth;
	uint64_t lost;
};

/* A zeroed one is empty. */
struct topics {
	ROWS(struct topic_row) rows;
};

void topics_deinit(struct topics *topics);
/* A flow of CATEGORY_MESSAGE. */
void topics_add_hop(struct topics *topics, const struct event *flow);
/* A counter of CATEGORY_QUEUE. */
void topics_add_depth(struct topics *topics, const struct event *counter);
void topics_write(struct topics *topics, const struct profile *profile, struct output *out);
