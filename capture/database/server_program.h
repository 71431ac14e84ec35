/*
 * What a server's program file says of its own data. Even a stripped server exports many names for
 * its plugins, and the code of its small functions shows where their results lie.
 */
#pragma once

#include "unwind/code/exports.h"
#include "unwind/code/getter.h"
#include "unwind/space.h"

struct server_program {
	struct exports exports;
	const struct binary *binary; /* NULL if the file cannot be read */
	uint64_t bias;		     /* what is added to an elf_addr in this process */
	string_id path;
};

/* False if the space has no program, as when its process is exiting. It borrows the binary. */
bool server_program_init(struct server_program *program, struct space *space);

bool program_exports(const struct server_program *program, const char *name);
/* The address of an exported symbol in the process, or 0. `size` may be NULL. */
uint64_t program_address_of(const struct server_program *program, const char *name, uint64_t *size);
/* The value of an exported variable of at most 8 bytes; an unknown place if there is none. */
struct place program_variable(const struct server_program *program, const char *name);
/* The code of an exported function; empty if there is none. */
struct traced_code program_function(const struct server_program *program, const char *name);
/* What an exported function returns. */
struct getter program_getter(const struct server_program *program, const char *name);

/* The place itself if it is loaded from `base` and not changed afterwards; else an unknown one. */
struct place place_loaded_from(enum place_base base, struct place place);
