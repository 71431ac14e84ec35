/*
 * --dir. A recording there is stackpmp-TIME-CAUSE.pmp, with a .txt of the same name. No file of
 * another name is ever touched.
 */
#pragma once

#include "base/error.h"
#include "base/slice.h"

struct store {
	const char *path;
	uint64_t max_size;
	int dir_fd, lock_fd;
};

/* Creates the folder if need be, and fails if another recorder uses it. Close it in any case. */
int store_open(struct store *store, const char *path, uint64_t max_size, struct error *err);
void store_close(struct store *store);

/* "stackpmp-20250301T143000.123Z-CAUSE", for the caller to free. `cause` is lower-case letters. */
char *store_name(int64_t time_ns, const char *cause);
/*
 * Adds both files, whole, or neither. Then removes the oldest recordings beyond the size, but not
 * this one. A folder that has gone is made again. Only dir_fd need be open.
 */
int store_add(const struct store *store, const char *name, struct slice samples, struct slice text,
	      struct error *err);
