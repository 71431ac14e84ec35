#include "base/intern.h"

#define XXH_INLINE_ALL
#ifdef __clang_analyzer__
#undef XXH_INLINE_ALL /* the library's body is not ours to lint */
#endif
#include <xxhash.h>

#define CHUNK_SIZE (64 * KIB)

enum lifetime { LASTING, TEMPORARY, SPARED, DROPPED };

struct intern_slot {
	uint32_t hash;
	uint32_t id_plus_one; /* 0 in an empty slot */
};

uint64_t hash_bytes(const void *bytes, size_t len)
{
	return XXH3_64bits(bytes, len);
}

void interner_deinit(struct interner *in)
{
	VEC_FOR_EACH (chunk, &in->chunks)
		free(*chunk);
	VEC_FOR_EACH (id, &in->temporary)
		free((char *)interned(in, *id).ptr);
	VEC_FREE(&in->temporary);
	VEC_FREE(&in->lifetimes);
	VEC_FREE(&in->unused_ids);
	VEC_FREE(&in->chunks);
	VEC_FREE(&in->entries);
	free(in->slots);
	*in = (struct interner){ 0 };
}

/* The slot that holds these bytes, or the empty one where they belong. */
static struct intern_slot *probe(const struct interner *in, const void *bytes, size_t len,
				 uint32_t hash)
{
	for (size_t at = hash;; at++) {
		struct intern_slot *slot = &in->slots[at & (in->slot_count - 1)];

		if (!slot->id_plus_one)
			return slot;
		if (slot->hash != hash)
			continue;

		struct slice entry = interned(in, slot->id_plus_one - 1);

		if (entry.len == len && (len == 0 || memcmp(entry.ptr, bytes, len) == 0))
			return slot;
	}
}

static enum lifetime lifetime_of(const struct interner *in, uint32_t id)
{
	return id < in->lifetimes.len ? in->lifetimes.items[id] : LASTING;
}

static void rebuild_slots(struct interner *in, size_t count)
{
	struct intern_slot *slots = must_alloc(count, sizeof(*slots));

	for (size_t i = 0; i < in->slot_count; i++) {
		size_t at = in->slots[i].hash;
		uint32_t id_plus_one = in->slots[i].id_plus_one;

		if (!id_plus_one || lifetime_of(in, id_plus_one - 1) == DROPPED)
			continue;
		while (slots[at & (count - 1)].id_plus_one)
			at++;
		slots[at & (count - 1)] = in->slots[i];
	}
	free(in->slots);
	in->slots = slots;
	in->slot_count = count;
}

static const char *store(struct interner *in, const void *bytes, size_t len)
{
	size_t size = (len + 8) & ~(size_t)7;

	if (size > in->free_len) {
		in->free_len = MAX(size, CHUNK_SIZE);
		in->free_start = must_realloc(NULL, in->free_len, 1);
		VEC_PUSH(&in->chunks, in->free_start);
	}

	char *copy = in->free_start;

	if (len)
		memcpy(copy, bytes, len);
	copy[len] = '\0';
	in->free_start += size;
	in->free_len -= size;
	return copy;
}

/* An empty slot that it returns has its hash, and is for the caller to fill. */
static inline struct intern_slot *claim_slot(struct interner *in, const void *bytes, size_t len)
{
	uint32_t hash = hash_bytes(bytes, len);

	if (in->entries.len * 2 >= in->slot_count)
		rebuild_slots(in, MAX(in->slot_count * 2, 64));

	struct intern_slot *slot = probe(in, bytes, len, hash);

	slot->hash = hash;
	return slot;
}

uint32_t intern(struct interner *in, const void *bytes, size_t len)
{
	struct intern_slot *slot = claim_slot(in, bytes, len);

	if (!slot->id_plus_one) {
		VEC_PUSH(&in->entries, { store(in, bytes, len), len });
		slot->id_plus_one = in->entries.len;
	} else if (slot->id_plus_one <= in->lifetimes.len) {
		in->lifetimes.items[slot->id_plus_one - 1] = LASTING;
	}
	return slot->id_plus_one - 1;
}

uint32_t intern_temporarily(struct interner *in, const void *bytes, size_t len)
{
	struct intern_slot *slot = claim_slot(in, bytes, len);

	if (slot->id_plus_one)
		return slot->id_plus_one - 1;

	uint32_t id =
		in->unused_ids.len ? in->unused_ids.items[--in->unused_ids.len] : in->entries.len;
	char *copy = must_alloc(len + 1, 1);

	*VEC_SLOT(&in->entries, id) = (struct slice){ len ? memcpy(copy, bytes, len) : copy, len };
	*VEC_SLOT(&in->lifetimes, id) = TEMPORARY;
	VEC_PUSH(&in->temporary, id);
	slot->id_plus_one = id + 1;
	return id;
}

void interner_spare(struct interner *in, uint32_t id)
{
	if (lifetime_of(in, id) == TEMPORARY)
		in->lifetimes.items[id] = SPARED;
}

void interner_sweep(struct interner *in)
{
	size_t kept = 0;

	VEC_FOR_EACH (id, &in->temporary) {
		uint8_t *lifetime = &in->lifetimes.items[*id];
		char *copy = (char *)interned(in, *id).ptr;

		if (*lifetime == LASTING) {
			VEC_PUSH(&in->chunks, copy);
		} else if (*lifetime == SPARED) {
			*lifetime = TEMPORARY;
			in->temporary.items[kept++] = *id;
		} else {
			*lifetime = DROPPED;
			free(copy);
			in->entries.items[*id] = slice_of("");
			VEC_PUSH(&in->unused_ids, *id);
		}
	}
	if (kept < in->temporary.len)
		rebuild_slots(in, in->slot_count);
	in->temporary.len = kept;
}

uint32_t interner_find(const struct interner *in, const void *bytes, size_t len)
{
	if (!in->slot_count)
		return NOT_INTERNED;
	return probe(in, bytes, len, hash_bytes(bytes, len))->id_plus_one - 1;
}
