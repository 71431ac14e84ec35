/*
 * Gives each distinct run of bytes a dense id, counted from 0 in order of arrival. A zeroed
 * interner is empty. Stored copies never move, are aligned to 8 bytes and are followed by a NUL,
 * so a struct without padding can be interned and read in place.
 */
#pragma once

#include "base/slice.h"
#include "base/vec.h"

struct interner {
	VEC(struct slice) entries;
	struct intern_slot *slots;
	size_t slot_count;
	VEC(char *) chunks;
	char *free_start;
	size_t free_len;

	VEC(uint32_t) temporary; /* the entries that began so; each has an allocation of its own */
	VEC(uint8_t) lifetimes;	 /* by id */
	VEC(uint32_t) unused_ids;
};

#define NOT_INTERNED UINT32_MAX

void interner_deinit(struct interner *in);
/* The bytes were new if the result equals what interner_count() was before. */
uint32_t intern(struct interner *in, const void *bytes, size_t len);
/* The id, or NOT_INTERNED. */
uint32_t interner_find(const struct interner *in, const void *bytes, size_t len);

/* Like intern(), but a sweep drops the entry, unless intern() is asked for the same bytes too. */
uint32_t intern_temporarily(struct interner *in, const void *bytes, size_t len);
/* Lets an entry outlive the next sweep. */
void interner_spare(struct interner *in, uint32_t id);
/* Drops the temporary entries, whose ids go to later temporary ones. The others stay in place. */
void interner_sweep(struct interner *in);

static inline uint32_t interner_count(const struct interner *in)
{
	return in->entries.len;
}

static inline struct slice interned(const struct interner *in, uint32_t id)
{
	return in->entries.items[id];
}

/* XXH3: fast, and fit for checksums against damage, not against forgery. */
uint64_t hash_bytes(const void *bytes, size_t len);
