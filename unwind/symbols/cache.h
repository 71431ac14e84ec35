/*
 * The folder $XDG_CACHE_HOME/stackpmp: private, bounded in size, and never needed. Every failure
 * is a miss. All functions accept -1, "no cache", for `cache_fd`.
 */
#pragma once

#include "base/buf.h"
#include "unwind/binary.h"

#define CACHE_MAX_SIZE (2048 * MIB)
#define CACHE_MAX_FILES 2048

/* Returns the folder, made if need be, or -1 unless it is the user's and the user's alone. */
int cache_open(void);

struct cache_name {
	char text[96];
};

/*
 * Names what is derived from `files`, of which all but the first may be NULL. A build id alone
 * would not do: a stripped file shares it with a whole one, and anyone can forge it.
 */
struct cache_name cache_name_for(const char *ending, const struct binary *const *files,
				 size_t count);

/* Returns a descriptor for reading, or -1. */
int cache_find(int cache_fd, const struct cache_name *name);
/* Returns whether there was such a file. */
bool cache_remove(int cache_fd, const struct cache_name *name);

/* A file that nobody sees until it is whole. */
struct cache_draft {
	int cache_fd, fd;
	char name[32];
};

/* Makes room for `size` bytes. False if that is too much, or would leave the disk nearly full. */
bool cache_draft_begin(struct cache_draft *draft, int cache_fd, uint64_t size);
/* Publishes the file if `whole`, and else removes it. */
void cache_draft_end(struct cache_draft *draft, const struct cache_name *name, bool whole);

/* Small files, under a checksum. `content` must be empty, and stays so on a miss. */
bool cache_read(int cache_fd, const struct cache_name *name, size_t limit, struct buf *content);
void cache_write(int cache_fd, const struct cache_name *name, struct slice content);
/* Covers the name too, so that one file cannot pass for another. */
uint64_t cache_checksum(const struct cache_name *name, const void *bytes, size_t len);
