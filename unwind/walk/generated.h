/*
 * What the code of a JIT compiler, and its entry in the perf map, say of a frame. Such code is
 * replaced as the program runs, so an answer is kept only while the bytes around it stay the same.
 */
#pragma once

#include "unwind/walk/code_reader.h"

struct generated_place {
	/* fp points at this frame's own record, whatever earlier calls have left in the frame. */
	bool owns_record;
	/* The same holds unless a return address is on top of the stack, as in a prologue. */
	bool pops_record;
	/* Each is NULL if none was found, or if the frame owns its record. */
	struct rule *way_out, *way_in;
};

/* A zeroed one is empty. */
struct generated_places {
	struct known_place *slots;
};

void generated_places_deinit(struct generated_places *places);
/* Valid until the next call. It takes the space's perf map as it is. */
const struct generated_place *generated_place_at(struct generated_places *places,
						 struct space *space, uint64_t addr,
						 bool interrupted);
