/* Reads the global variables of one of PostgreSQL's processes. */
#pragma once

#include "capture/database/remote.h"
#include "capture/database/server_program.h"
#include "unwind/code/evaluate.h"

/* The value of an exported variable in one process, or 0. */
uint64_t variable_in(const struct server_program *program, const struct remote *memory,
		     const char *name);

/*
 * Finds a pointer that the program does not export, by what it points to: `proves` is given the
 * first POINTEE_LEN bytes there. Returns the address of the only such variable, or of the first if
 * they all have one value, or else 0.
 */
#define POINTEE_LEN 96
uint64_t find_pointer_variable(const struct server_program *program, const struct remote *memory,
			       bool (*proves)(const void *context, uint64_t addr,
					      const uint64_t *words),
			       const void *context);

/* The first uses of variables in an exported function. There are none but on x86-64. */
size_t variables_used_by(const struct server_program *program, const char *function,
			 struct variable_use *uses, size_t most);

/* A text of at most 255 bytes, or 0 if it cannot be read or is longer. */
string_id text_at(struct profile *profile, const struct remote *memory, uint64_t addr);
/* The text that an exported function would return in that process, or 0 if that cannot be told. */
string_id text_returned_by(struct profile *profile, const struct server_program *program,
			   const struct remote *memory, const char *function, uint64_t argument);
