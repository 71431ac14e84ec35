/* Reads a server's memory, live or in a core, many pieces at a time. Nothing here allocates. */
#pragma once

#include <sys/types.h>

#include "unwind/code/place.h"
#include "unwind/space.h"

/* Set one of the first three. The first that is set is used. */
struct remote {
	struct space *space;	/* of a core */
	int memory_fd_plus_one; /* of /proc/PID/mem, whose waits a signal can end */
	pid_t tid;		/* of any live thread; the fastest way */
	/* A core lacks the constants of its program, which are then taken from here. May be NULL.
	 */
	const struct binary *program;
	uint64_t bias;
};

struct remote_piece {
	uint64_t addr;
	void *bytes;
	size_t len;
	size_t got; /* set by the reading, which zeroes the rest of `bytes` */
};

/* A piece that cannot be read does not hold up the others. True if all are whole. */
bool remote_read_pieces(const struct remote *remote, struct remote_piece *pieces, size_t count);
/* Returns how many bytes it got, and zeroes the rest. */
size_t remote_read(const struct remote *remote, uint64_t addr, void *bytes, size_t len);
/* A number of at most 8 bytes, or 0 if it cannot be read. */
uint64_t remote_number(const struct remote *remote, uint64_t addr, size_t size);
/* The value of a place whose base is at `base`, or 0 if it is unknown or cannot be read. */
uint64_t remote_place(const struct remote *remote, uint64_t base, struct place place);

/*
 * Reads places that have one base, in one system call but for their inner loads. An unknown place
 * gives 0. False if a known one cannot be read.
 */
#define MAX_PLACES_AT_ONCE 32
bool remote_places(const struct remote *remote, uint64_t base, const struct place *places,
		   size_t count, uint64_t *values);
