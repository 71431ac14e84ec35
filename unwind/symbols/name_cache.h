/* One binary's finished frames by address, kept from run to run. A zeroed one is empty. */
#pragma once

#include "base/map.h"
#include "samples/profile.h"
#include "unwind/symbols/cache.h"

struct frame_list {
	VEC(struct frame) list;
};

struct name_cache {
	struct buf entries; /* oldest first */
	struct map offsets; /* into `entries`, by elf_addr */
	bool has_changed;
};

void name_cache_deinit(struct name_cache *c);
/* Returns whether an earlier run left anything. */
bool name_cache_load(struct name_cache *c, int cache_fd, const struct cache_name *name);
/* Does nothing unless something was added. */
void name_cache_save(const struct name_cache *c, int cache_fd, const struct cache_name *name);

/* Appends the address's frames, which may be none. False if the address is new. */
bool name_cache_find(const struct name_cache *c, uint64_t elf_addr, struct profile *p,
		     struct frame_list *frames);
void name_cache_add(struct name_cache *c, uint64_t elf_addr, const struct profile *p,
		    const struct frame *frames, size_t count);

/* The part of name_cache_load() that follows the reading of `entries`. */
void name_cache_index(struct name_cache *c);
