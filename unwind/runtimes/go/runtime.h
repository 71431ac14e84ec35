/*
 * Finds the runtime in a Go program. There is no table of versions: its structs are described by
 * its own types, and its variables are those that its functions refer to.
 */
#pragma once

#include "unwind/runtimes/go/offsets.h"
#include "unwind/space.h"
#include "unwind/walk/go_table.h"

#define GO_MAX_VARIABLES 32

struct go_runtime {
	struct go_table table;
	uint64_t bias;
	struct go_offsets offsets;
};

/* Addresses in the process. Which is which, only their content can tell. */
struct go_variables {
	uint64_t addrs[GO_MAX_VARIABLES];
	size_t count;
};

/* `code` is loaded, or NULL. -ENOENT if it is not Go's; -ENOTSUP, with a clause, if it is unknown.
 */
int go_runtime_init(struct go_runtime *go, const struct region *code, struct error *err);
/* The same for the process's own program. */
int go_runtime_find(struct go_runtime *go, struct space *space, struct error *err);
/* Whether that program is Go's, in any version. It is quicker to tell. */
bool go_is_program(struct space *space);

/* Adds the writable places that the function of that name refers to. */
void go_add_variables(const struct go_runtime *go, const char *function, struct go_variables *out);
/* How far from the thread pointer the running g is kept; 0 if that is unknown. */
int32_t go_thread_local_offset(const struct go_runtime *go);

/* 0 if it cannot be read. */
static inline uint64_t go_word(struct space *space, uint64_t addr)
{
	uint64_t word;

	return space->read(space, addr, &word, sizeof(word)) == sizeof(word) ? word : 0;
}
