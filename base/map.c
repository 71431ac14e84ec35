#include "base/map.h"

#include "base/alloc.h"

void map_deinit(struct map *m)
{
	free(m->slots);
	*m = (struct map){ 0 };
}

static size_t home_of(const struct map *m, uint64_t key)
{
	return ((key ^ key >> 32) * 0x9e3779b97f4a7c15U >> 32) & (m->slot_count - 1);
}

static struct map_slot *probe(const struct map *m, uint64_t key)
{
	size_t at = home_of(m, key);

	while (m->slots[at].used && m->slots[at].key != key)
		at = (at + 1) & (m->slot_count - 1);
	return &m->slots[at];
}

uint64_t *map_find(const struct map *m, uint64_t key)
{
	struct map_slot *slot = m->len ? probe(m, key) : NULL;

	return slot && slot->used ? &slot->value : NULL;
}

static void resize(struct map *m, size_t slot_count)
{
	struct map old = *m;

	m->slot_count = slot_count;
	m->slots = must_alloc(m->slot_count, sizeof(*m->slots));
	for (size_t i = 0; i < old.slot_count; i++)
		if (old.slots[i].used)
			*probe(m, old.slots[i].key) = old.slots[i];
	free(old.slots);
}

void map_reserve(struct map *m, size_t count)
{
	size_t slot_count = MAX(m->slot_count, 16);

	while (slot_count < count * 2)
		slot_count *= 2;
	if (slot_count > m->slot_count)
		resize(m, slot_count);
}

uint64_t *map_slot(struct map *m, uint64_t key)
{
	if (m->len * 2 >= m->slot_count)
		map_reserve(m, m->len + 1);

	struct map_slot *slot = probe(m, key);

	if (!slot->used) {
		*slot = (struct map_slot){ .key = key, .used = true };
		m->len++;
	}
	return &slot->value;
}

void map_remove(struct map *m, uint64_t key)
{
	if (!map_find(m, key))
		return;

	size_t mask = m->slot_count - 1;
	size_t hole = probe(m, key) - m->slots;

	/* Later keys of the same run move back, so that no probe ends early at the hole. */
	for (size_t at = (hole + 1) & mask; m->slots[at].used; at = (at + 1) & mask) {
		if (((at - home_of(m, m->slots[at].key)) & mask) >= ((at - hole) & mask)) {
			m->slots[hole] = m->slots[at];
			hole = at;
		}
	}
	m->slots[hole].used = false;
	m->len--;
}
