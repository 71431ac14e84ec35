#include "base/intern.h"

#define XXH_INLINE_ALL
#ifdef __clang_analyzer__
#undef XXH_INLINE_ALL /* the library's body is not ours to lint */
#endif
#include <xxhash.h>

#define CHUNK_SIZE (64 * KIB)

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

static void grow_slots(struct interner *in)
{
	size_t count = MAX(in->slot_count * 2, 64);
	struct intern_slot *slots = must_alloc(count, sizeof(*slots));

	for (size_t i = 0; i < in->slot_count; i++) {
		size_t at = in->slots[i].hash;

		if (!in->slots[i].id_plus_one)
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

uint32_t intern(struct interner *in, const void *bytes, size_t len)
{
	uint32_t hash = hash_bytes(bytes, len);

	if (in->entries.len * 2 >= in->slot_count)
		grow_slots(in);

	struct intern_slot *slot = probe(in, bytes, len, hash);

	if (!slot->id_plus_one) {
		VEC_PUSH(&in->entries, { store(in, bytes, len), len });
		*slot = (struct intern_slot){ hash, in->entries.len };
	}
	return slot->id_plus_one - 1;
}

uint32_t interner_find(const struct interner *in, const void *bytes, size_t len)
{
	if (!in->slot_count)
		return NOT_INTERNED;
	return probe(in, bytes, len, hash_bytes(bytes, len))->id_plus_one - 1;
}
