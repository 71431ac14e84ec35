#include "summarize/brief/sighting_groups.h"

#include "summarize/tally.h"

void groups_deinit(struct groups *groups)
{
	VEC_FOR_EACH (group, &groups->list)
		VEC_FREE(&group->members);
	VEC_FREE(&groups->list);
}

int sighting_compare_ages(const void *a, const void *b)
{
	const struct sighting *one = a, *other = b;

	if (one->asleep_ns != other->asleep_ns)
		return COMPARE(other->asleep_ns, one->asleep_ns);
	if (one->key.connection_id != other->key.connection_id)
		return COMPARE(one->key.connection_id, other->key.connection_id);
	return memcmp(&one->key, &other->key, sizeof(one->key));
}

static int compare_groups(const void *a, const void *b)
{
	const struct group *one = a, *other = b;

	if (one->weight != other->weight)
		return COMPARE(other->weight, one->weight);
	return sighting_compare_ages(one->members.items[0], other->members.items[0]);
}

uint64_t sighting_row(const struct census *census, const struct sighting *sighting)
{
	const struct sighting_key *key = &sighting->key;
	uint32_t row = key->activity < FIRST_IDLE_ACTIVITY
			       ? census->paths[key->activity].nodes.items[key->path].row
			       : 0;

	return (uint64_t)key->activity << 32 | row;
}

static uint64_t query_of(const struct census *census, const struct sighting *sighting)
{
	return sighting->key.query;
}

static struct groups split(const struct census *census, const struct group *whole,
			   uint64_t (*key_of)(const struct census *, const struct sighting *))
{
	CLEANUP(map_deinit) struct map index_by_key = { 0 };
	struct groups groups = { 0 };

	VEC_FOR_EACH (member, &whole->members) {
		uint64_t key = key_of(census, *member),
			 *index_plus_one = map_slot(&index_by_key, key);

		if (!*index_plus_one)
			*index_plus_one = groups.list.len + 1;

		struct group *group = VEC_SLOT(&groups.list, *index_plus_one - 1);

		VEC_PUSH(&group->members, *member);
		group->weight = saturating_sum(group->weight, (*member)->weight);
		group->key = key;
	}
	VEC_SORT(&groups.list, compare_groups);
	return groups;
}

struct groups groups_by_row(const struct census *census, const struct group *whole)
{
	return split(census, whole, sighting_row);
}

struct groups groups_by_query(const struct group *whole)
{
	return split(NULL, whole, query_of);
}
