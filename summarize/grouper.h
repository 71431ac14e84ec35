/* --group-by: adds a thread, process, query or state to a stack, as the outermost frame. */
#pragma once

#include "base/map.h"
#include "samples/label.h"
#include "samples/sample.h"

enum group_key { GROUP_NONE, GROUP_NAME, GROUP_TID, GROUP_PROCESS, GROUP_QUERY, GROUP_STATE };

bool group_key_from_name(const char *name, enum group_key *key);

/* Set the first two fields and zero the rest. */
struct grouper {
	struct profile *profile;
	enum group_key key;
	struct map grouped_plus_one; /* by stack and by thread, query or state */
	VEC(frame_id) frames;
};

void grouper_deinit(struct grouper *grouper);
/* Returns the sample's stack with that frame. */
stack_id grouper_apply(struct grouper *grouper, const struct sample *sample);
