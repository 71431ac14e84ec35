/* The lines of `-f summary` that say which connections ran which statement in a stack. */
#pragma once

#include "base/buf.h"
#include "samples/sample.h"

/* A zeroed one is empty. */
struct statements {
	struct interner keys;		    /* of struct statement_key */
	struct interner listed_connections; /* statements' indexes, each with a connection id */
	VEC(struct statement) list;
	VEC(uint32_t) last_plus_one; /* by stack: the head of a chain through `list` */
};

void statements_deinit(struct statements *statements);
void statements_add(struct statements *statements, stack_id stack, const struct sample *sample);
/* Adds a line for each of the stack's statements, the most frequent first. */
void statements_write(struct statements *statements, const struct profile *profile, stack_id stack,
		      struct buf *text);
