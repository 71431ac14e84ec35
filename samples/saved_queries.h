/* --queries on saved samples: passes them on, with the literals masked if that is the mode. */
#pragma once

#include "base/map.h"
#include "samples/sample.h"
#include "samples/sql_mask.h"

struct saved_queries {
	struct sink sink;
	struct profile *profile;
	enum query_mode mode;
	struct map masked_plus_one;	/* by dialect and statement */
	VEC(struct event_field) fields; /* of the event that is being passed on */
	bool saw_connection;
};

/* Borrows both. */
void saved_queries_init(struct saved_queries *saved, struct profile *profile, enum query_mode mode,
			struct sink *next);
/* Accepts a zeroed one. */
void saved_queries_deinit(struct saved_queries *saved);
