/*
 * The folder $XDG_CACHE_HOME/stackpmp, which is private, bounded in size, and never needed. Every
 * failure is a miss, and so is a file that is not whole. Its disk may be the one that hangs, and a
 * thread that waits for a disk cannot always be ended, so whatever may wait for it is left to
 * helper processes.
 */
#pragma once

#include "base/buf.h"
#include "base/clock.h"
#include "unwind/binary.h"

#define CACHE_MAX_SIZE (2048 * MIB)
#define CACHE_MAX_FILES 2048
#define CACHE_MAX_SMALL_FILE_SIZE (4 * MIB)
/* How long a helper may sleep without any progress before the cache is given up. */
#define CACHE_PATIENCE_NS NS_PER_S

struct cache {
	bool is_in_use; /* cleared when the folder turns out to be unusable */
	const struct notices *notices;
};

struct cache_name {
	char text[96];
};

struct cache_file {
	struct cache_name name;
	struct buf *content;
};

/*
 * Names what is derived from `files`, of which all but the first may be NULL. A build id alone
 * would not do: a stripped file shares it with a whole one, and anyone can forge it.
 */
struct cache_name cache_name_for(const char *ending, const struct binary *const *files,
				 size_t count);

/* A guess that waits for no disk. Before Linux 5.12 it is true whenever the cache is in use. */
bool cache_may_have(const struct cache *cache, const struct cache_name *name);
/* Reads small files. Each content must be empty, and stays so on a miss. */
void cache_read(struct cache *cache, const struct cache_file *files, size_t count);
/* Writes small files, and removes those whose content is NULL. */
void cache_write(struct cache *cache, const struct cache_file *files, size_t count);
/* Warns that the disk does not answer, and goes on without the cache. */
void cache_give_up(struct cache *cache);

/* The rest is only for helper processes. */

/* Returns the folder, made if need be, or -1 unless it is the user's and the user's alone. */
int cache_open(void);
/* Returns a descriptor for reading, or -1. */
int cache_find(int cache_fd, const struct cache_name *name);
/* For `count` files of `size` bytes in all. False if that would leave the disk nearly full. */
bool cache_make_room(int cache_fd, uint64_t size, size_t count);
/* Returns a descriptor of a new, empty file in place of any old one, or -1. */
int cache_create(int cache_fd, const struct cache_name *name);
/* Covers the name too, so that one file cannot pass for another. */
uint64_t cache_checksum(const struct cache_name *name, const void *bytes, size_t len);
