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
/* Call it after reading `entries` from the cache. */
void name_cache_index(struct name_cache *c);
/* Call it before writing `entries`, to drop the oldest if there are too many. Nothing is found
 * after. */
void name_cache_trim(struct name_cache *c);

/* Appends the address's frames, which may be none. False if the address is new. */
bool name_cache_find(const struct name_cache *c, uint64_t elf_addr, struct profile *p,
		     struct frame_list *frames);
void name_cache_add(struct name_cache *c, uint64_t elf_addr, const struct profile *p,
		    const struct frame *frames, size_t count);
