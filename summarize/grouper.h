/* --group-by: adds a sample's thread, process or query to its stack, as the outermost frame. */
#pragma once

#include "base/map.h"
#include "samples/label.h"

enum group_key { GROUP_NONE, GROUP_NAME, GROUP_TID, GROUP_PROCESS, GROUP_QUERY };

bool group_key_from_name(const char *name, enum group_key *key);

/* Set the first two fields and zero the rest. */
struct grouper {
	struct profile *profile;
	enum group_key key;
	struct map grouped_plus_one; /* by stack and by thread or query */
	VEC(frame_id) frames;
};

void grouper_deinit(struct grouper *grouper);
stack_id grouper_apply(struct grouper *grouper, stack_id stack, thread_id thread, string_id query);
